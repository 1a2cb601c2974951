import assert from 'node:assert/strict'
import { test } from 'node:test'
import { e2b, patient, rejects } from './sdk.mjs'

const { Sandbox, SandboxError } = e2b

test('snapshots', async () => {
  const box = await Sandbox.create(patient)
  await box.files.write('a', 'first')
  const plain = await box.createSnapshot()
  await box.createSnapshot({ name: 'named' })
  await box.files.write('a', 'second')
  const named = await box.createSnapshot({ name: 'named' })
  assert.deepEqual([plain.names, named.names], [[], ['named:default']])
  assert.deepEqual(await box.listSnapshots().nextItems(), [named, plain])
  assert.deepEqual(await Sandbox.listSnapshots({ name: 'named' }).nextItems(), [named])
  await box.createSnapshot()
  await rejects(box.createSnapshot({ retries: 0 }), e2b.RateLimitError, /at most 3 snapshots/)
  await rejects(box.createSnapshot({ mode: 'full' }), SandboxError, /files only/)
  await rejects(box.createSnapshot({ name: 'base' }), SandboxError, /cannot name/)
  await box.kill()

  assert.equal(await (await Sandbox.create(plain.snapshotId, patient)).files.read('a'), 'first')
  assert.equal(await (await Sandbox.create('named', patient)).files.read('a'), 'second')
  assert.deepEqual([await Sandbox.deleteSnapshot('named'), await Sandbox.deleteSnapshot('named')], [true, false])
  await rejects(Sandbox.create('named'), SandboxError, /not found/)
  assert.equal(await Sandbox.deleteSnapshot('base'), false)
})

test('a stock template that is missing names the command to build it', async () => {
  await rejects(Sandbox.create('code-interpreter-v1'), SandboxError, /hutch image build polyglot/)
})
