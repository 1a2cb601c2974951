// The rule of allowed_imports, for require and import alike. It guards against mistakes and is no isolation.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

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

module.exports = { checkImport, isOwnFile };
