// The rule of allowed_imports, for require and import alike. It guards against mistakes and is no isolation.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { fileURLToPath, pathToFileURL } = require('node:url');
const { compileFunction } = require('node:vm');

const REPLIES = 4;

/**
 * @typedef {object} Settings
 * @property {string[] | null} allowed the modules that the job may import; null for any
 * @property {boolean} hooks whether ES modules need hooks.mjs
 * @property {string} source the program's file
 * @property {string} workdir
 */

/**
 * The job's own code is its source and the files in its working directory, but for installed packages.
 * @param {Settings} settings
 * @param {string} file
 * @returns {boolean}
 */
function isOwnFile({ source, workdir }, file) {
  const inWorkdir = file.startsWith(path.join(workdir, '/')) && !file.startsWith(`${__dirname}/`);
  return file === source || (inWorkdir && !file.includes('/node_modules/'));
}

/**
 * Throws if the job's own file names a module that is not allowed.
 * @param {Settings} settings
 * @param {string} specifier
 * @param {string | undefined} importer
 */
function checkImport(settings, specifier, importer) {
  if (!settings.allowed || !importer || !isOwnFile(settings, importer)) return;
  const bare = (name) => name.replace(/^node:/, '');
  let name = bare(specifier);
  if (/^(\.\.?(\/|$)|\/|file:|#)/.test(specifier)) {
    name = specifier.split('node_modules/').slice(1).pop();
    if (!name) return;
  }
  if (settings.allowed.some((allowed) => `${name}/`.startsWith(`${bare(allowed)}/`))) return;
  fs.writeSync(REPLIES, `${JSON.stringify({ denied: name.slice(0, 200) })}\n`);
  const error = new Error(`'${name}' is not in allowed_imports: add it with --allow-import ${name}`);
  throw Object.assign(error, { name: 'ImportError', code: 'ERR_IMPORT_NOT_ALLOWED' });
}

/**
 * Checks an ES import, and returns the context in which to resolve it: the source's is the working directory.
 * @param {Settings} settings
 * @param {string} specifier
 * @param {{parentURL?: string}} context
 * @returns {{parentURL?: string}}
 */
function checkedContext(settings, specifier, context) {
  const importer = toPath(context.parentURL);
  checkImport(settings, specifier, importer);
  return importer === settings.source ? { ...context, parentURL: pathToFileURL(`${settings.workdir}/[program]`).href } : context;
}

/**
 * Marks the job's own .js file as a module if it is one.
 * @param {Settings} settings
 * @param {{url: string, format?: string}} found
 * @returns {{url: string, format?: string}}
 */
function withFormat(settings, found) {
  const file = toPath(found.url);
  return file?.endsWith('.js') && isOwnFile(settings, file) && !isScript(file) ? { ...found, format: 'module' } : found;
}

/**
 * @param {string | undefined} url
 * @returns {string | undefined}
 */
function toPath(url) {
  return url?.startsWith('file:') ? fileURLToPath(url) : undefined;
}

/**
 * @param {string} file
 * @returns {boolean}
 */
function isScript(file) {
  try {
    compileFunction(fs.readFileSync(file, 'utf8'));
    return true;
  } catch {
    return false;
  }
}

module.exports = { checkImport, checkedContext, withFormat };
