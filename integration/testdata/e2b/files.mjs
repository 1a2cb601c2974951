import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { test } from 'node:test'
import { e2b, eventually, output, patient, rejects } from './sdk.mjs'

const box = await e2b.Sandbox.create(patient)
const { files } = box

test('write and read, in each form', async () => {
  assert.deepEqual(await files.write('in/é "a".txt', 'text'), { name: 'é "a".txt', path: '/home/user/in/é "a".txt', type: 'file', metadata: undefined })
  assert.equal(await files.read('~/in/é "a".txt'), 'text')
  await files.write([{ path: 'many/empty', data: '' }, { path: '/tmp/deep/b', data: 'b' }])
  assert.deepEqual([await files.read('many/empty'), await files.read('/tmp/deep/b')], ['', 'b'])
  const bytes = randomBytes(3_000_000)
  for (const options of [{}, { gzip: true }]) {
    await files.write('bytes', new Blob([bytes]).stream(), options)
    assert.ok(bytes.equals(Buffer.from(await new Response(await files.read('bytes', { ...options, format: 'stream' })).arrayBuffer())))
  }
  assert.equal(await files.read('/proc/sys/kernel/ostype'), 'Linux\n')
  await rejects(files.read('/dev/shm/absent'), e2b.FileNotFoundError)
  const endless = await files.read('/dev/zero', { format: 'stream' })
  assert.deepEqual(await box.commands.list(), [])
  await endless.cancel()
  await eventually(async () => (await output(box, 'grep -sx cat /proc/*/comm; true')) === '')
  await rejects(files.read('absent'), e2b.FileNotFoundError)
  await rejects(files.read('in'), e2b.InvalidArgumentError)
  await rejects(files.write('in', 'a'), e2b.InvalidArgumentError)
})

test('an upload is written as it comes', async () => {
  let producer
  const uploaded = files.write('slow', new ReadableStream({ start: (controller) => void (producer = controller) }))
  producer.enqueue(Buffer.from('start'))
  await eventually(async () => (await output(box, 'cat slow; true')) === 'start')
  producer.close()
  await uploaded
})

test('owners, modes, links and metadata', async () => {
  await files.write('own/a', 'a', { user: 'root', metadata: { Kind: 'one' } })
  await files.makeDir('/srv/made', { user: 'root' })
  assert.equal(await output(box, 'sudo stat -c %U:%a /root/own /root/own/a /srv/made'), 'root:755\nroot:644\nroot:755\n')
  const info = await files.getInfo('/root/own/a')
  assert.deepEqual([info.owner, info.group, info.size, info.permissions, info.metadata], ['root', 'root', 1, '-rw-r--r--', { kind: 'one' }])
  await output(box, 'sudo chmod 4750 /root/own/a; ln -s ../../../../root/own/a link')
  await files.write('link', 'through')
  const after = await files.getInfo('/root/own/a')
  assert.deepEqual([after.owner, after.size, after.metadata, await output(box, 'sudo stat -c %a /root/own/a')], ['user', 7, undefined, '750\n'])
  const link = await files.getInfo('link')
  assert.deepEqual([link.type, link.symlinkTarget], ['symlink', '/root/own/a'])
  await rejects(files.write('a', 'a', { user: 'absent' }), e2b.AuthenticationError)
})

test('folders', async () => {
  assert.deepEqual([await files.makeDir('tree/below'), await files.makeDir('tree')], [true, false])
  await files.write('tree/a', 'a')
  assert.equal((await files.rename('tree/a', 'tree/new/b')).path, '/home/user/tree/new/b')
  const list = async (depth) => (await files.list('tree', { depth })).map((entry) => `${entry.type} ${entry.name}`)
  assert.deepEqual([await list(1), await list(2)], [['dir below', 'dir new'], ['dir below', 'dir new', 'file b']])
  await rejects(files.rename('tree/a', 'b'), e2b.FileNotFoundError)
  await rejects(files.remove(''), e2b.InvalidArgumentError)
  await files.remove('tree')
  await files.remove('tree')
  assert.equal(await files.exists('tree'), false)
})

test('signed URLs', async () => {
  const form = new FormData()
  form.append('file', new Blob(['signed']), 'ignored')
  assert.equal((await fetch(await box.uploadUrl('signed'), { method: 'POST', body: form })).status, 200)
  assert.equal(await (await fetch(await box.downloadUrl('signed', { useSignatureExpiration: 3600 }))).text(), 'signed')
})

test('watching', async () => {
  await files.makeDir('watched/old')
  const [deep, flat] = [[], []]
  const note = (list) => (event) => void list.push(`${event.type} ${event.name} ${event.entry?.type}`)
  const handles = [
    await files.watchDir('watched', note(deep), { ...patient, recursive: true, includeEntry: true }),
    await files.watchDir('watched', note(flat), patient),
  ]
  await files.write('watched/old/a', 'a')
  await output(box, 'cd watched; mkdir -p new/below; touch new/below/b; chmod 700 old; touch c; mv c d; rm d')
  const wanted = ['write old/a file', 'create new/below/b file', 'chmod old dir', 'rename c undefined', 'remove d undefined']
  await eventually(() => wanted.every((event) => deep.includes(event)) && flat.includes('remove d undefined'))
  assert.deepEqual(flat.filter((event) => event.includes('/')), [])
  await rejects(files.watchDir('absent', () => {}), e2b.FileNotFoundError)
  await rejects(files.watchDir('watched/old/a', () => {}), e2b.InvalidArgumentError)

  while (handles.length < 32) handles.push(await files.watchDir('watched', () => {}, patient))
  await rejects(files.watchDir('watched', () => {}), e2b.RateLimitError, /32 watchers/)
  await Promise.all(handles.map((handle) => handle.stop()))
  await eventually(() => files.watchDir('watched', () => {}).then((handle) => handle.stop().then(() => true), () => false))
})
