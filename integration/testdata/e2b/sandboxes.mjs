import assert from 'node:assert/strict'
import { test } from 'node:test'
import { e2b, eventually, output, patient, rejects } from './sdk.mjs'

const { Sandbox, SandboxError, SandboxNotFoundError, TimeoutError } = e2b
const create = (options) => Sandbox.create({ ...patient, ...options })
const ids = (list) => list.map((each) => each.sandboxId)

test('create, info, timeout, connect and kill', async () => {
  const box = await create({ metadata: { a: 'b' }, envs: { OWN: 'value' } })
  const info = await box.getInfo()
  assert.deepEqual([info.state, info.templateId, info.metadata, info.memoryMB, info.cpuCount], ['running', 'base', { a: 'b' }, 1024, 2])
  assert.equal(info.endAt - info.startedAt, patient.timeoutMs)
  assert.equal(box.getHost(3000), `3000-${box.sandboxId}.localhost:${new URL(process.env.E2B_API_URL).port}`)
  await box.setTimeout(900_000)
  const shorter = (await box.getInfo()).endAt
  assert.ok(shorter < info.endAt)
  const again = await Sandbox.connect(box.sandboxId, { timeoutMs: 1000 })
  assert.deepEqual((await box.getInfo()).endAt, shorter)
  await box.connect({ timeoutMs: 3_600_000 })
  assert.ok((await box.getInfo()).endAt > info.endAt)
  assert.equal(await output(again, 'echo $OWN $E2B_SANDBOX_ID'), `value ${box.sandboxId}\n`)

  const running = await box.commands.run('sleep infinity', { ...patient, background: true })
  assert.equal(await box.kill(), true)
  await rejects(running.wait(), TimeoutError, /killed/)
  assert.deepEqual([await box.isRunning(), await box.kill()], [false, false])
  await rejects(box.getInfo(), SandboxNotFoundError)
  await rejects(Sandbox.connect(box.sandboxId), SandboxNotFoundError)
  await rejects(box.files.read('a'), TimeoutError)
})

test('a sandbox ends at its timeout', async () => {
  const box = await create()
  await box.setTimeout(1000)
  await eventually(async () => !(await box.isRunning()))
  await rejects(box.getInfo(), SandboxNotFoundError)
})

test('list with metadata, states and pages', async () => {
  const metadata = { 'a key&': '100% a+b=c' }
  const boxes = [await create({ metadata }), await create({ metadata }), await create({ metadata })]
  await create({ metadata: { 'a key&': 'other' } })
  const pages = Sandbox.list({ query: { metadata }, limit: 2 })
  assert.deepEqual(ids(await pages.nextItems()), ids([boxes[2], boxes[1]]))
  await boxes[2].kill()
  assert.deepEqual([ids(await pages.nextItems()), pages.hasNext], [ids([boxes[0]]), false])
  await boxes[1].pause()
  assert.deepEqual(ids(await Sandbox.list({ query: { metadata }, order: 'asc' }).nextItems()), ids(boxes.slice(0, 2)))
  assert.deepEqual(ids(await Sandbox.list({ query: { metadata, state: ['paused'] } }).nextItems()), ids([boxes[1]]))
  assert.deepEqual(await Sandbox.list({ query: { template: 'other' } }).nextItems(), [])
})

test('pause keeps processes, unless it is told to drop them', async () => {
  const box = await create()
  const { pid } = await box.commands.run('touch kept; sleep infinity', { ...patient, background: true })
  await eventually(() => box.files.exists('kept'))
  assert.deepEqual([await box.pause(), await box.pause(), await box.isRunning()], [true, false, false])
  await rejects(box.commands.run('true'), TimeoutError, /paused/)
  await box.connect(patient)
  assert.deepEqual((await box.commands.list()).map((each) => each.pid), [pid])
  await box.pause({ mode: 'filesystem' })
  await box.connect(patient)
  assert.deepEqual([await box.commands.list(), await box.files.exists('kept')], [[], true])
})

test('pause at the timeout', async () => {
  const box = await create({ lifecycle: { onTimeout: 'pause' } })
  await box.setTimeout(1000)
  await eventually(async () => (await box.getInfo()).state === 'paused')
  await box.connect(patient)
  assert.equal(await output(box, 'echo back'), 'back\n')
})

test('fork', async () => {
  const box = await create({ envs: { OWN: 'value' } })
  await box.files.write('a', 'parent')
  const [first, second] = await box.fork({ ...patient, count: 2 })
  await first.files.write('a', 'first')
  await box.kill()
  assert.equal(await output(second, 'cat a; echo " $OWN"'), 'parent value\n')
})

test('metrics', async () => {
  const box = await create()
  await box.commands.run('head -c 30M /dev/zero >a; python3 -c "held = b\'a\' * 50_000_000\nwhile True: pass"', { ...patient, background: true })
  await eventually(async () => {
    const [now] = await box.getMetrics()
    assert.deepEqual([now.memTotal, now.diskTotal], [2 ** 30, 2 ** 28])
    return now.memUsed > 50e6 && now.diskUsed > 30e6 && now.cpuUsedPct > 0
  })
  assert.deepEqual(await box.getMetrics({ start: new Date(1000), end: new Date(2000) }), [])
  await box.kill()
})

test('one idempotency key makes one sandbox', async () => {
  const made = await Promise.all([create({ idempotencyKey: 'once' }), create({ idempotencyKey: 'once' })])
  assert.equal(new Set(ids([...made, await create({ idempotencyKey: 'once' })])).size, 1)
})

test('refusals name their cause', async () => {
  await rejects(create({ apiKey: 'e2b_00' }), e2b.AuthenticationError)
  await rejects(create({ template: 'absent' }), SandboxError, /"absent".*hutch image/)
  await rejects(create({ volumeMounts: { '/data': 'a' } }), SandboxError, /volumeMounts/)
  await rejects(create({ mcp: { a: {} } }), SandboxError, /mcp/)
  await rejects(create({ iam: { tokens: { a: { audience: 'a', tokenType: 'JWT-SVID' } } } }), SandboxError, /iam/)
  await rejects(e2b.Volume.create('a'), Error, /no volumes/)
})
