// The published SDKs, and what the scripts beside this one share.
import assert from 'node:assert/strict'
import { createRequire } from 'node:module'
import { setTimeout as sleep } from 'node:timers/promises'

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/)
assert.equal(process.env.E2B_SANDBOX_URL, process.env.E2B_API_URL)

const require = createRequire(`${process.env.PACKAGES}/`)
export const e2b = require('e2b')
export const interpreter = require('@e2b/code-interpreter')

// No test measures speed, so nothing may time out on a busy machine.
export const patient = { timeoutMs: 1_800_000, requestTimeoutMs: 0 }

export async function eventually(holds) {
  for (const end = Date.now() + 240_000; !(await holds()); await sleep(20)) assert.ok(Date.now() < end, `gave up on ${holds}`)
}

export const output = async (box, script, options) => (await box.commands.run(script, { ...patient, ...options })).stdout

export function rejects(promise, type, message = /./) {
  return assert.rejects(promise, (error) => {
    assert.ok(error instanceof type, error.stack)
    assert.match(error.message, message)
    return true
  })
}
