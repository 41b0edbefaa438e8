// In the child: runs the case for one limit.
import assert from 'node:assert/strict';
import { ENGINE_CASES } from './engine-cases.ts';
import { HTTP_CASES } from './http-cases.ts';
import { assertOthersAreServed, reports } from './rig.ts';

const [option = '', limit] = process.argv.slice(2);
const check = ENGINE_CASES[option] ?? HTTP_CASES[option];
assert.ok(check, `limits.${option} has no case`);
await check(Number(limit), option);
await assertOthersAreServed();
assert.deepEqual(reports, []);
console.log('passed');
