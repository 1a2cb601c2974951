// Loaded before a program that has tests. It runs them in the scope of the program's names, and tells the host how they
// ended. runner/channel.go describes descriptors 3 and 4.
'use strict';

const { closeSync, readFileSync, writeSync } = require('node:fs');
const { createRequire, isBuiltin } = require('node:module');
const path = require('node:path');
const { pathToFileURL } = require('node:url');

const [REQUESTS, REPLIES] = [3, 4];
// No file has this name, so the program finds no answers by looking around.
const TESTS = '/test_code.js';

/** @returns {string[]} the file of each function on the stack */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: Infinity });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites.map((site) => site.getScriptNameOrSourceURL() ?? (site.isEval() ? 'eval' : 'node:'));
}

/**
 * Tells whether an exit comes from the tests or a package that runs them, with none of the program between.
 * @param {string[]} files
 * @returns {boolean}
 */
function isOwnExit(files) {
  const outside = files.filter((file) => !file.startsWith('node:') && file !== __filename);
  return outside.length > 0 && outside.every((file) => file === TESTS || /\/node_modules\/|^\/usr\/share\/nodejs\//.test(file));
}

/**
 * Returns the require and the import of the tests. allowed_imports does not keep Node's own modules from them.
 * @param {string} workdir
 * @returns {[Function, Function]}
 */
function loadersIn(workdir) {
  const own = createRequire(path.join(workdir, '[tests]'));
  const required = Object.assign((name) => (isBuiltin(name) ? require(name) : own(name)), own);
  const imported = (name) => import(isBuiltin(name) || name.startsWith('file:') ? name : pathToFileURL(own.resolve(name)).href);
  return [required, imported];
}

/** @param {string} workdir */
function prepare(workdir) {
  const request = readFileSync(REQUESTS, 'utf8');
  closeSync(REQUESTS);
  const [token] = request.split('\n', 1);
  const tests = request.slice(token.length + 1).replace(/^#!/, '//');
  const { exit } = process;
  const realConsole = console;
  let [began, ended, failed] = [false, false, false];

  const assert = (holds, ...message) => {
    if (holds) return;
    failed = true;
    const where = new Error().stack.split('\n')[2];
    realConsole.error(`Assertion failed${message.length > 0 ? `: ${require('node:util').format(...message)}` : ''}\n${where}`);
  };
  realConsole.assert = assert;
  process.exit = (...code) => {
    ended = began && isOwnExit(callers());
    exit.apply(process, code);
  };
  // A handler of the program's could swallow it.
  process.on('uncaughtExceptionMonitor', () => {
    failed = ended = true;
  });
  process.on('exit', (given) => {
    const code = Number(given) & 0xff || Number(failed);
    if (ended) writeSync(REPLIES, `{"ended": "${token}${String(code).padStart(3, '0')}"}\n`);
    if (code) process.exitCode = code;
  });

  const run = async (evaluate) => {
    await Promise.resolve(); // The program's own frames leave the stack.
    [began, realConsole.assert] = [true, assert];
    try {
      await evaluate(`(async function (require, $import, console) { {${tests}} })\n//# sourceURL=${TESTS}`)(...loadersIn(workdir), realConsole);
      ended = true;
    } catch (error) {
      realConsole.error(error);
      failed = ended = true;
      exit.call(process, 1);
    }
  };
  Object.defineProperty(globalThis, Symbol.for('hutch.tests'), { value: (evaluate) => began || run(evaluate) });
}

const workdir = process.env.HUTCH_TESTS;
if (workdir) {
  // Threads and child processes load this file too, and the descriptors are not hutch's there.
  delete process.env.HUTCH_TESTS;
  prepare(workdir);
}
