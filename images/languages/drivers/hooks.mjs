// Node's hooks for ES modules. modules.cjs registers them, and they run on a thread of their own.
import { readFileSync } from 'node:fs';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { compileFunction } from 'node:vm';
import imports from './imports.cjs';

/** @type {import('./imports.cjs').Settings} */
let settings;

/** @param {import('./imports.cjs').Settings} given */
export function initialize(given) {
  settings = given;
}

/**
 * @param {string} specifier
 * @param {{parentURL?: string}} context
 * @param {Function} next
 * @returns {Promise<{url: string, format?: string}>}
 */
export async function resolve(specifier, context, next) {
  const importer = toPath(context.parentURL);
  imports.checkImport(settings, specifier, importer);
  const parentURL = importer === settings.source ? pathToFileURL(`${settings.workdir}/[program]`).href : context.parentURL;
  const found = await next(specifier, { ...context, parentURL });
  const file = toPath(found.url);
  const isOwnModule = file?.endsWith('.js') && imports.isOwnFile(settings, file) && !isScript(file);
  return isOwnModule ? { ...found, format: 'module' } : found;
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
    compileFunction(readFileSync(file, 'utf8'));
    return true;
  } catch {
    return false;
  }
}
