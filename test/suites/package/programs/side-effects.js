// Imports the given entries, and prints what that has changed in the process.
import { createHook } from 'node:async_hooks';

const watched = {
  globalThis,
  process,
  console,
  stdout: process.stdout,
  env: process.env,
  Symbol,
  JSON,
  Promise,
  Error,
};
for (const { name, prototype } of [Object, Array, String, Function, Map]) watched[`${name}.prototype`] = prototype;

function snapshot() {
  const state = new Map(
    process.eventNames().map((name) => [`listeners of ${String(name)}`, process.listenerCount(name)]),
  );
  for (const [name, object] of Object.entries(watched)) {
    for (const key of Reflect.ownKeys(object)) {
      const { value, get } = Object.getOwnPropertyDescriptor(object, key);
      state.set(`${name}.${String(key)}`, get ?? value);
    }
  }
  return state;
}

// Node defines some globals on their first use, which is no doing of the importer's.
for (const key of Reflect.ownKeys(globalThis)) globalThis[key];
await import('node:http').then((http) => ({ ...http }));
process.stderr;

const changes = [];
const before = snapshot();
createHook({
  init: (_, type) => /^(Timeout|Immediate|TCP|PIPE|PROCESS|WORKER)/.test(type) && changes.push(type),
}).enable();
for (const entry of process.argv.slice(2)) await import(entry);
for (const [name, value] of snapshot())
  if (!before.has(name) || !Object.is(before.get(name), value)) changes.push(name);
console.log(JSON.stringify(changes));
