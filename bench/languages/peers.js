// The SDKs of other languages: how each is built and started. The benchmark and test/suites/languages share this.
import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathOf } from '../harness/child.js';
import { HANDSHAKE, MODERN } from '../workloads.js';
import { catalog } from './catalog.js';

const ALL_REVISIONS = ['2024-11-05', '2025-03-26', '2025-06-18', HANDSHAKE, MODERN];
const JAVA = process.env.JAVA_HOME ? join(process.env.JAVA_HOME, 'bin/java') : 'java';

/** On one core the JDK's HTTP client would otherwise start a thread for each response. */
const ONE_CORE_POOL = '-Djava.util.concurrent.ForkJoinPool.common.parallelism=2';

export const inLanguages = (file) => pathOf(`languages/${file}`);

/**
 * `build(release)` gives the shell commands to run in the peer's folder, and `command(release)` what starts it. Without
 * `release`, a peer is quick to build and to start instead of quick to answer.
 */
export const PEERS = {
  go: {
    title: 'Go SDK',
    revisions: ALL_REVISIONS,
    build: () => ['go build -o target/peer .'],
    command: () => [inLanguages('go/target/peer')],
  },
  rust: {
    title: 'rmcp (Rust)',
    revisions: ALL_REVISIONS,
    build: (release) => [`cargo build --quiet --locked${release ? ' --release' : ''}`],
    command: (release) => [inLanguages(`rust/target/${release ? 'release' : 'debug'}/peer`)],
  },
  java: {
    title: 'Java SDK',
    revisions: ALL_REVISIONS,
    warmup: 'jvm-warmup',
    build: () => ['mvn --quiet --batch-mode compile dependency:copy-dependencies'],
    command: (release) => [
      JAVA,
      ...(release ? [ONE_CORE_POOL] : ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC']),
      ...['-cp', `${inLanguages('java/target/classes')}:${inLanguages('java/target/dependency/*')}`, 'Peer'],
    ],
  },
  quarkus: {
    title: 'Quarkus (Java)',
    revisions: [HANDSHAKE],
    benchmarkOnly: true,
    warmup: 'jvm-warmup',
    build: () => ['mvn --quiet --batch-mode package'],
    command: () => [JAVA, '-jar', inLanguages('quarkus/target/quarkus-app/quarkus-run.jar')],
  },
  python: {
    title: 'Python SDK',
    revisions: ALL_REVISIONS,
    build: () => ['python3 -m venv target', 'target/bin/pip install --quiet --requirement requirements.txt'],
    command: () => [inLanguages('python/target/bin/python'), '-B', inLanguages('python/peer.py')],
  },
};

const CATALOG_FILE = pathOf('results/peers/catalog.json');
mkdirSync(pathOf('results/peers'), { recursive: true });
// Renamed into place, since a peer that another process has started may be reading it.
writeFileSync(`${CATALOG_FILE}.${process.pid}`, JSON.stringify(catalog));
renameSync(`${CATALOG_FILE}.${process.pid}`, CATALOG_FILE);

/** The command line of a peer in one of its roles: `serve`, `visit` or `load`. */
export const commandOf = (name, role, revision, rest, { release = false } = {}) => [
  ...PEERS[name].command(release),
  ...[role, revision, CATALOG_FILE, ...rest],
];
