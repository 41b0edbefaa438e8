// Preloaded into a server, so that a test can signal exactly that process.
import { writeFileSync } from 'node:fs';

writeFileSync(process.env.PID_FILE, `${process.pid}`);
