import assert from 'node:assert/strict'
import { test } from 'node:test'
import { e2b, eventually, output, patient, rejects } from './sdk.mjs'

const box = await e2b.Sandbox.create(patient)
const start = (script, options) => box.commands.run(script, { ...patient, background: true, ...options })

test('a login shell, with user, folder and variables', async () => {
  assert.equal(await output(box, 'shopt -q login_shell && echo $USER $PWD $(sudo id -u)'), 'user /home/user 0\n')
  assert.equal(await output(box, 'echo $USER $PWD', { user: 'root' }), 'root /root\n')
  assert.equal(await output(box, 'echo $PWD $A ${PATH%%:*}', { cwd: '/tmp', envs: { A: 'é', PATH: '/own:/usr/bin' } }), '/tmp é /own\n')
  await rejects(start('true', { cwd: '/absent' }), e2b.InvalidArgumentError, /cwd/)
  await rejects(start('true', { user: 'absent' }), e2b.AuthenticationError, /absent/)
})

test('failures', async () => {
  await assert.rejects(output(box, 'echo out; echo err >&2; exit 3'), { name: 'CommandExitError', exitCode: 3, stdout: 'out\n', stderr: 'err\n' })
  await rejects(output(box, 'python3 -c "b\'a\' * 2**31"'), e2b.CommandExitError, /memory/)
  await rejects(output(box, 'sleep infinity', { timeoutMs: 500 }), e2b.TimeoutError)
  await eventually(async () => (await box.commands.list()).length === 0)
})

test('side by side, streamed, with stdin', async () => {
  let streamed = ''
  const cat = await start('echo $$; cat', { stdin: true, onStdout: (text) => void (streamed += text) })
  assert.equal(await output(box, 'cat; echo beside'), 'beside\n')
  await box.commands.sendStdin(cat.pid, 'one\n')
  await eventually(() => streamed === `${cat.pid}\none\n`)
  const input = box.commands.streamInput(cat.pid, patient)
  await input.send('two\n')
  await input.close()
  await box.commands.closeStdin(cat.pid)
  assert.equal((await cat.wait()).stdout, `${cat.pid}\none\ntwo\n`)
})

test('a slow reader loses no output', async () => {
  let first = true
  const onStdout = () => first && ((first = false), new Promise((resolve) => setTimeout(resolve, 1000)))
  assert.equal((await output(box, 'head -c 40000000 /dev/zero', { onStdout })).length, 40_000_000)
})

test('list, reconnect and kill', async () => {
  const first = await start('echo early; read line; echo $line; sleep infinity', { stdin: true, envs: { A: 'b' } })
  await eventually(() => first.stdout === 'early\n')
  await first.disconnect()
  const [listed] = await box.commands.list()
  assert.deepEqual([listed.pid, listed.cmd, listed.envs], [first.pid, '/bin/bash', { A: 'b' }])
  const second = await box.commands.connect(first.pid, patient)
  await second.sendStdin('late\n')
  await eventually(() => second.stdout === 'late\n')
  assert.equal(await second.kill(), true)
  await assert.rejects(second.wait(), { exitCode: -1, error: 'signal: killed' })
  assert.equal(await second.kill(), false)
  await rejects(box.commands.connect(first.pid), e2b.NotFoundError)
})

test('terminals', async () => {
  let screen = ''
  const onData = (bytes) => void (screen += Buffer.from(bytes))
  const terminal = await box.pty.create({ ...patient, cols: 80, rows: 24, onData })
  await box.pty.resize(terminal.pid, { cols: 100, rows: 30 })
  await box.pty.sendInput(terminal.pid, Buffer.from('until stty size | grep "^30"; do sleep 0.1; done\n'))
  await eventually(() => screen.includes('30 100'))
  await terminal.disconnect()
  const again = await box.pty.connect(terminal.pid, { ...patient, onData })
  await box.pty.sendInput(terminal.pid, Buffer.from('echo $((6 * 7))x; exit 0\n'))
  await again.wait()
  assert.match(screen, /42x/)
})

test('git', async () => {
  await box.git.init('repository', { initialBranch: 'main' })
  await box.files.write('repository/a', 'a')
  await box.git.add('repository')
  await box.git.commit('repository', 'Add a', { authorName: 'Test', authorEmail: 'test@example.com' })
  const status = await box.git.status('repository')
  assert.deepEqual([status.currentBranch, status.isClean], ['main', true])
})
