import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';

test('the example gets its event in each mode, and exits by itself', async () => {
  expect(await promisify(execFile)(process.execPath, ['docs/examples/events.js'])).toEqual({
    stdout: 'by poll: shop 1\nby push: shop 2\nby webhook: shop 3\n',
    stderr: '',
  });
});
