import assert from 'node:assert/strict'
import { test } from 'node:test'
import { e2b, eventually, interpreter, patient, rejects } from './sdk.mjs'

const box = await interpreter.Sandbox.create({ ...patient, envs: { SHARED: 'shared' } })
const run = (code, options) => box.runCode(code, { ...patient, ...options })

test('variables, results, errors and counts', async () => {
  await run('word = "kept"')
  const cell = await run('import sys; print("é", 1); print("err", file=sys.stderr); word')
  assert.deepEqual([cell.text, cell.logs.stdout.join(''), cell.logs.stderr.join(''), cell.executionCount], ['kept', 'é 1\n', 'err\n', 2])
  const { error } = await run('1 / 0')
  assert.deepEqual([error.name, error.value, error.traceback.includes('1 / 0')], ['ZeroDivisionError', 'division by zero', true])
  assert.equal((await run('')).error, undefined)
  assert.equal((await run('print("€" * 100_000)')).logs.stdout.join(''), `${'€'.repeat(100_000)}\n`)
  const { results } = await run('import pandas as pd; table = pd.DataFrame({"n": [1, 2]}); display(table); table.plot();')
  assert.deepEqual([results[0].html.includes('<table'), results[1].png.slice(0, 5)], [true, 'iVBOR'])
})

test('charts, data and images', async () => {
  const chart = async (code) => (await run(`import matplotlib.pyplot as plt; ${code};`)).results[0].chart
  const line = await chart('plt.plot([1, 2], [3, 4], label="a"); plt.xlabel("time (s)"); plt.yscale("log")')
  assert.deepEqual([line.type, line.x_unit, line.y_scale, line.elements], ['line', 's', 'log', [{ label: 'a', points: [[1, 3], [2, 4]] }]])
  assert.deepEqual((await chart('plt.barh(["a", "b"], [5, 6], label="g")')).elements[1], { label: 'b', group: 'g', value: 6 })
  assert.deepEqual((await chart('plt.boxplot([1, 2, 3, 4, 50])')).elements, [{ label: '1', min: 1, first_quartile: 2, median: 3, third_quartile: 4, max: 4, outliers: [50] }])
  const [pie, scatter] = (await chart('left, right = plt.subplots(1, 2)[1]; left.pie([3, 1]); right.scatter([1], [2])')).elements
  assert.deepEqual([pie.elements[0].angle, scatter.type], [270, 'scatter'])
  assert.equal(await chart('plt.plot(range(200_001))'), undefined)
  const [table] = (await run('pd.DataFrame({"n": [1, None], "day": pd.to_datetime(["2020-01-02"] * 2)})')).results
  assert.deepEqual([table.data.n, table.data.day[0], table.json], [[1, null], '2020-01-02T00:00:00', undefined])
  assert.deepEqual((await run('{"a": [1]}')).results[0].json, { a: [1] })
  const { results } = await run('from PIL import Image; image = Image.new("RGB", (1, 1)); image.show(); image.save("a.png")')
  assert.deepEqual(results.map((result) => result.png.slice(0, 5)), ['iVBOR', 'iVBOR'])
})

test('output and displays come while the cell runs', async () => {
  const seen = []
  const cell = run('import os, time\nprint("part", end="", flush=True); display(1); print("line")\nwhile not os.path.exists("go"): time.sleep(0.02)', {
    onStdout: ({ line }) => seen.push(line),
    onResult: ({ text }) => seen.push(text),
  })
  await eventually(() => seen.join('') === 'part1line\n')
  await box.files.write('go', '')
  await cell
})

test('a client that leaves interrupts its cell', async () => {
  const endless = 'import time\ntry: open("began", "w").close(); time.sleep(1e6)\nfinally: open("ended", "w").close()'
  await eventually(async () => {
    await rejects(run(endless, { timeoutMs: 1000 }), e2b.TimeoutError)
    return box.files.exists('began')
  })
  await eventually(() => box.files.exists('ended'))
})

test('contexts', async () => {
  const context = await box.createCodeContext({ cwd: '/tmp' })
  assert.deepEqual((await box.listCodeContexts()).map((each) => each.id), ['python', 'javascript', context.id])
  assert.equal((await run('import os; own = 1; os.getcwd()', { context })).text, '/tmp')
  assert.equal((await run('own')).error.name, 'NameError')
  await box.restartCodeContext(context)
  assert.equal((await run('own', { context })).error.name, 'NameError')
  const died = await run('b"a" * 2**31', { context })
  assert.equal(died.error.name, 'OutOfMemoryError')
  assert.match(died.logs.stderr.join(''), /variables are lost/)
  await box.removeCodeContext(context)
  await rejects(run('1', { context }), e2b.NotFoundError)
  await rejects(run('1', { language: 'cobol' }), e2b.SandboxError, /cobol/)
})

for (const [language, define, show] of [
  ['python', 'import os; n = 42', 'print(n, os.getenv("SHARED"), os.getenv("OWN", "unset"))'],
  ['js', 'const n = 42', 'console.log(`${n}`, process.env.SHARED, process.env.OWN ?? "unset")'],
  ['ts', 'const n: number = 42', 'console.log(`${n}`, process.env.SHARED, process.env.OWN ?? "unset")'],
  ['r', 'n <- 42', 'writeLines(paste(n, Sys.getenv("SHARED"), Sys.getenv("OWN", "unset")))'],
  ['java', 'int n = 42;', 'System.out.println(n + " " + System.getProperty("SHARED") + " " + System.getProperty("OWN", "unset"));'],
  ['bash', 'n=42', 'echo $n $SHARED ${OWN:-unset}'],
]) {
  test(language, async () => {
    assert.equal((await run(define, { language })).error, undefined)
    assert.equal((await run(show, { language, envs: { OWN: '"a=b\\' } })).logs.stdout.join(''), '42 shared "a=b\\\n')
    assert.equal((await run(show, { language })).logs.stdout.join(''), '42 shared unset\n')
  })
}

test('a kill under a cell', async () => {
  await rejects(run('import time; print("running", flush=True); time.sleep(1e6)', { onStdout: () => void box.kill() }), e2b.TimeoutError, /killed/)
})
