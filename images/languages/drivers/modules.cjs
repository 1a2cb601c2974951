// Loaded before a program that needs more of the module system than Node gives it: allowed_imports, neighbours that are
// ES modules but named .js, or a source that lies outside the working directory. hooks.mjs does the same for import.
'use strict';

const Module = require('node:module');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { checkImport, checkedContext, withFormat } = require('./imports.cjs');

/** @type {import('./imports.cjs').Settings | undefined} */
let current;
let hooked = false;

/** @param {import('./imports.cjs').Settings} settings */
function configure(settings) {
  if (!current) wrapRequire();
  current = settings;
  if (!settings.hooks) return;
  // Node 26 warns of the older way, and before Node 24 the newer one misses some imports.
  if (Number.parseInt(process.versions.node) >= 24) {
    if (!hooked) Module.registerHooks({ resolve: resolveAtOnce });
    hooked = true;
  } else if (Module.register) {
    Module.register(pathToFileURL(path.join(__dirname, 'hooks.mjs')), { data: settings });
  }
}

/**
 * @param {string} specifier
 * @param {{parentURL?: string, conditions: Iterable<string>}} context
 * @param {Function} next
 * @returns {{url: string, format?: string}}
 */
function resolveAtOnce(specifier, context, next) {
  if ([...context.conditions].includes('require')) return next(specifier, context); // wrapRequire has seen it.
  return withFormat(current, next(specifier, checkedContext(current, specifier, context)));
}

function wrapRequire() {
  const { _load: load, _resolveFilename: resolve } = Module;
  Module._load = function (specifier, parent, ...rest) {
    checkImport(current, specifier, parent?.filename);
    return load.call(this, specifier, parent, ...rest);
  };
  Module._resolveFilename = function (specifier, parent, ...rest) {
    const isSource = parent?.filename === current.source;
    return resolve.call(this, specifier, isSource ? moduleIn(current.workdir) : parent, ...rest);
  };
  const { getBuiltinModule } = process;
  if (getBuiltinModule) {
    process.getBuiltinModule = (specifier) => {
      checkImport(current, specifier, new Error().stack.split('\n')[2]?.match(/\/[^/].*?(?=:\d+:\d+)/)?.[0]);
      return getBuiltinModule(specifier);
    };
  }
}

/**
 * Returns a module that finds others as a file in the folder would.
 * @param {string} folder
 * @returns {Module}
 */
function moduleIn(folder) {
  const made = new Module(path.join(folder, '[program]'));
  return Object.assign(made, { filename: made.id, paths: Module._nodeModulePaths(folder) });
}

if (process.env.HUTCH_MODULES) {
  const settings = JSON.parse(process.env.HUTCH_MODULES);
  // Threads and child processes load this file too, and descriptor 4 is not hutch's there.
  delete process.env.HUTCH_MODULES;
  configure(settings);
}

module.exports = { configure, moduleIn };
