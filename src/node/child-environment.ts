// Which of this process's variables a server that we start may see. Anything else could be a secret that is not its own.

const POSIX = 'HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER';
const WINDOWS =
  'APPDATA COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA PATH PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME USERPROFILE WINDIR';
/** What `npx`, `uvx` and `docker` need on a company network. */
const CERTIFICATES =
  'CURL_CA_BUNDLE GIT_SSL_CAINFO NODE_EXTRA_CA_CERTS NODE_USE_SYSTEM_CA PIP_CERT REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE UV_NATIVE_TLS';
const DOCKER = 'DOCKER_CERT_PATH DOCKER_CONFIG DOCKER_CONTEXT DOCKER_HOST DOCKER_TLS_VERIFY';
const FOLDERS = 'XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME';
const PROXIES =
  'ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY NODE_USE_ENV_PROXY all_proxy http_proxy https_proxy no_proxy';

/** The variables of a child: the harmless ones of this process, and the user's. A value of `undefined` takes one away. */
export function childEnvironment(own: Readonly<Record<string, string | undefined>> = {}): Record<string, string> {
  const isWindows = process.platform === 'win32';
  // On Windows `Path` and `PATH` are one variable, and of two spellings Node would pass on only the first in order.
  const keyOf = (name: string) => (isWindows ? name.toUpperCase() : name);
  const inherited = new Set([isWindows ? WINDOWS : POSIX, CERTIFICATES, DOCKER, FOLDERS, PROXIES].join(' ').split(' '));
  const harmless = Object.entries(process.env).filter(
    ([name, value = '']) => inherited.has(keyOf(name)) && !holdsCredentials(name, value),
  );
  const variables = new Map([...harmless, ...Object.entries(own)].map(([name, value]) => [keyOf(name), value]));
  return Object.fromEntries([...variables].filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** A proxy may be written `user:password@host`, with or without a scheme. Docker's `ssh://user@host` names no secret. */
function holdsCredentials(name: string, value: string): boolean {
  return /_proxy$/i.test(name) ? value.includes('@') : name === 'DOCKER_HOST' && /\/\/[^/@]*:[^/@]*@/.test(value);
}
