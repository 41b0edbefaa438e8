// In the child: simulates so many seeds from the first on.
import { sweep } from '../../unit/simulation/sweep.ts';

const [first, count] = process.argv.slice(2).map(Number);
const { failures } = await sweep(first!, count!);
console.log(failures.join('\n') || 'passed');
