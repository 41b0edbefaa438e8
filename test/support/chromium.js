import { execFileSync } from 'node:child_process';

/** Starts the browser that `CHROMIUM` names, or the one on the path. Each suite passes its own Playwright. */
export function launchChromiumWith(chromium) {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim(),
    // Playwright switches off updates and background traffic. No other name than ours is even looked up.
    args: ['--disable-quic', '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1'],
  });
}
