// Runs JavaScript cells. The protocol is described in runtime/internal/cell.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const net = require('node:net');
const { Writable } = require('node:stream');
const { inspect } = require('node:util');
const { evaluate } = require('./evaluate.cjs');
const { configure, moduleIn } = require('./modules.cjs');

const REQUESTS = 3;
const REPLIES = 4;
const FORMS = {
  'text/plain': 'text',
  'text/html': 'html',
  'text/markdown': 'markdown',
  'image/svg+xml': 'svg',
  'image/png': 'png',
  'image/jpeg': 'jpeg',
  'application/pdf': 'pdf',
  'text/latex': 'latex',
  'application/json': 'json',
};
const LONGEST_EXCEPTION_PART = 65536;

/** @typedef {Record<string, string[]>} Request */

const loader = process.env.HUTCH_CELL_LOADER;
delete process.env.HUTCH_CELL_LOADER;

/**
 * Returns a cell as JavaScript.
 * @param {string} file
 * @returns {string}
 */
function readCell(file) {
  const input = fs.readFileSync(file, 'utf8');
  if (!loader) return input;
  const options = { input, encoding: 'utf8', maxBuffer: Infinity };
  const { error, status, stdout, stderr } = spawnSync('esbuild', [`--loader=${loader}`, '--log-level=error'], options);
  if (status !== 0) throw error ?? new SyntaxError(stderr.trim());
  return stdout;
}

const home = moduleIn(process.cwd());
/** Ends the cell that is running, if one is. @type {((error: unknown) => void) | undefined} */
let abort;
/** @type {fs.ReadStream | undefined} */
let stdin;
/** @type {string | undefined} */
let allowedImports;
/** Gives a byte when a display has been passed on, if hutch waits for that. @type {number | undefined} */
let shownSignal;

/**
 * @param {number} descriptor
 * @param {Buffer} data
 */
function writeAll(descriptor, data) {
  for (let written = 0; written < data.length; ) {
    try {
      written += fs.writeSync(descriptor, data, written);
    } catch (error) {
      // A child that shares the descriptor may have made it non-blocking.
      if (error.code !== 'EAGAIN' && error.code !== 'EINTR') throw error;
    }
  }
}

/** @param {object} message */
function reply(message) {
  writeAll(REPLIES, Buffer.from(`${JSON.stringify(message)}\n`));
}

/**
 * Sends a value. It may offer other forms, by MIME type, as Deno's notebooks do.
 * @param {unknown} value
 * @param {boolean} isMainResult
 */
function display(value, isMainResult) {
  const shown = { text: inspect(value, { depth: 4 }), is_main_result: isMainResult };
  for (const [mime, form] of Object.entries(value?.[Symbol.for('Jupyter.display')]?.() ?? {})) {
    const field = FORMS[mime];
    if (field === 'json') shown.json = form;
    else if (field) shown[field] = form instanceof Uint8Array ? Buffer.from(form).toString('base64') : String(form);
  }
  reply({ display: shown });
  try {
    if (shownSignal !== undefined && !isMainResult) fs.readSync(shownSignal, Buffer.alloc(1));
  } catch (error) {
    if (error.code !== 'EINTR') throw error;
  }
}

/**
 * @param {unknown} thrown
 * @returns {{name: string, value: string, traceback: string}}
 */
function describe(thrown) {
  const shorten = (text) =>
    text.length > LONGEST_EXCEPTION_PART
      ? `${text.slice(0, LONGEST_EXCEPTION_PART)}\n[${text.length - LONGEST_EXCEPTION_PART} characters left out]`
      : text;
  const isOurs = (line) => /^\s+at .*(\bnode:|evalmachine|new Promise)/.test(line) || line.includes(`${__dirname}/`);
  const text = typeof thrown === 'string' ? thrown : inspect(thrown);
  const traceback = shorten(text.split('\n').filter((line) => !isOurs(line)).join('\n'));
  if (!(thrown instanceof Error)) return { name: 'Error', value: traceback, traceback };
  return { name: shorten(`${thrown.name}`), value: shorten(`${thrown.message}`), traceback };
}

/**
 * Node has no dup2, but open takes the lowest number that is free.
 * @param {Request} request
 */
function attachStreams(request) {
  ['stdin', 'stdout', 'stderr'].forEach((name, target) => {
    if (fs.existsSync(`/dev/fd/${target}`)) fs.closeSync(target);
    if (fs.openSync(request[name][0], target ? 'w' : 'r') !== target) process.exit(1);
  });
  stdin = undefined;
  if (shownSignal !== undefined) fs.closeSync(shownSignal);
  shownSignal = request.shown && fs.openSync(request.shown[0], 'r');
}

/**
 * Gives one cell its folder, variables and arguments, and adds to undo what takes them back.
 * @param {Request} request
 * @param {Array<() => void>} undo
 */
function enter(request, undo) {
  process.argv = [process.argv[0], home.filename, ...(request.arg ?? [])];
  for (const entry of request.env ?? []) {
    const name = entry.slice(0, entry.indexOf('='));
    const before = process.env[name];
    undo.push(() => (before === undefined ? delete process.env[name] : (process.env[name] = before)));
    process.env[name] = entry.slice(name.length + 1);
  }
  for (const folder of request.workdir ?? []) {
    const before = process.cwd();
    process.chdir(folder);
    undo.push(() => fs.existsSync(before) && process.chdir(before));
  }
  if (request.imports?.[0] !== allowedImports) {
    allowedImports = request.imports?.[0];
    configure({ allowed: allowedImports?.split(',') ?? null, hooks: true, source: home.filename, workdir: home.path });
  }
}

/** @param {Request} request */
async function serve(request) {
  const id = Number(request.id[0]);
  const undo = [];
  let exitCode = 0;
  attachStreams(request);
  try {
    const aborted = new Promise((_, reject) => (abort = reject));
    reply({ started: id });
    enter(request, undo);
    const value = await Promise.race([evaluate(readCell(request.code[0]), id), aborted]);
    if (value !== undefined) display(value, true);
    // Rejections that nothing handles come to light at the end of this turn.
    await Promise.race([new Promise(setImmediate), aborted]);
  } catch (error) {
    reply({ exception: describe(error) });
    exitCode = 1;
  }
  abort = undefined;
  for (const step of undo) step();
  reply({ done: id, exit_code: exitCode });
}

// Node's own streams are tied to the files that the descriptors had at its start.
function replaceStandardStreams() {
  ['stdout', 'stderr'].forEach((name, index) => {
    const write = (chunk, _encoding, done) => {
      writeAll(index + 1, chunk);
      done();
    };
    Object.defineProperty(process, name, { value: Object.assign(new Writable({ write }), { fd: index + 1 }) });
  });
  Object.defineProperty(process, 'stdin', { get: () => (stdin ??= fs.createReadStream('', { fd: 0, autoClose: false })) });
}

function main() {
  replaceStandardStreams();
  home._compile('Object.assign(globalThis, { require, module, exports, __dirname, $import: (name) => import(name) })', home.filename);
  globalThis.display = (...values) => values.forEach((value) => display(value, false));
  process.on('SIGINT', () => abort?.(Object.assign(new Error('the cell was interrupted'), { name: 'Interrupt' })));
  process.on('uncaughtException', (error) => (abort ? abort(error) : console.error(error)));

  let received = '';
  const requests = new net.Socket({ fd: REQUESTS, readable: true, writable: false }).setEncoding('utf8');
  requests.on('end', () => process.exit(0));
  requests.on('data', (piece) => {
    received += piece;
    if (!received.endsWith('\0\0')) return;
    const request = {};
    for (const field of received.slice(0, -2).split('\0')) {
      const name = field.slice(0, field.indexOf('='));
      (request[name] ??= []).push(field.slice(name.length + 1));
    }
    received = '';
    serve(request).catch(() => process.exit(1));
  });
}

main();
