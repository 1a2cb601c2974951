// Evaluates code as a browser's console does: await works at the top level, and let and const can be declared again.
'use strict';

const { Session } = require('node:inspector');
const { Script } = require('node:vm');

const session = new Session();
session.connect();

/** What the script below and the inspector call, since neither can be handed a function. */
const hooks = { start: () => {}, received: undefined };
Object.defineProperty(globalThis, '$hutch', { value: hooks });
const interruptible = new Script('$hutch.start()');

/**
 * Turns the inspector's description of a value into the value.
 * @param {import('node:inspector').Runtime.RemoteObject} remote
 * @returns {unknown}
 */
function toValue({ value, unserializableValue, objectId }) {
  if (unserializableValue) return unserializableValue.endsWith('n') ? BigInt(unserializableValue.slice(0, -1)) : Number(unserializableValue);
  if (!objectId) return value;
  session.post('Runtime.callFunctionOn', { objectId, functionDeclaration: 'function () { "use strict"; $hutch.received = this; }' });
  session.post('Runtime.releaseObjectGroup', { objectGroup: 'cell' });
  const { received } = hooks;
  hooks.received = undefined;
  return received;
}

/**
 * @param {import('node:inspector').Runtime.ExceptionDetails} details
 * @param {number} id
 * @returns {unknown}
 */
function toThrown({ exception, lineNumber, columnNumber }, id) {
  const thrown = toValue(exception ?? {});
  // Code that does not parse has no frame to show where.
  if (thrown instanceof SyntaxError && !thrown.stack.includes('cell-')) {
    thrown.stack = `${thrown}\n    at cell-${id}:${lineNumber + 1}:${columnNumber + 1}`;
  }
  return thrown;
}

/**
 * Resolves to the value of the code's last expression, which is awaited if it is a promise.
 * @param {string} code
 * @param {number} id
 * @returns {Promise<unknown>}
 */
function evaluate(code, id) {
  const options = { expression: `${code}\n//# sourceURL=cell-${id}`, replMode: true, awaitPromise: true, objectGroup: 'cell' };
  return new Promise((resolve, reject) => {
    hooks.start = () =>
      session.post('Runtime.evaluate', options, (error, answer) => {
        if (error) reject(error);
        else if (answer.exceptionDetails) reject(toThrown(answer.exceptionDetails, id));
        else resolve(toValue(answer.result));
      });
    // Only this stops a loop that never yields.
    interruptible.runInThisContext({ breakOnSigint: true });
  });
}

module.exports = { evaluate };
