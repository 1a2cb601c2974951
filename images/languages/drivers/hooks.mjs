// Hooks for the ES modules of a Node before 24. modules.cjs registers them, and they run on a thread of their own.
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
  return imports.withFormat(settings, await next(specifier, imports.checkedContext(settings, specifier, context)));
}
