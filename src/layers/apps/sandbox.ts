// Turns what a page asks for into the two texts that confine its frame. The page's server wrote what is asked.
import { quote } from '../../extend.ts';
import type { PageMeta } from './protocol.ts';

/** An origin, perhaps with `*.` before its host or a path after it. Nothing that could add a keyword or a directive. */
const SOURCE = /^(?:(?:https?|wss?):\/\/)?(?:\*\.)?[a-z\d-]+(?:\.[a-z\d-]+)*(?::(?:\d+|\*))?(?:\/[\w.~%/@+-]*)?$/i;
/** URLs that hold their own content, and so reach nothing. */
const LOCAL_SCHEME = /^(?:data|blob):$/;

const FEATURES = {
  camera: 'camera',
  microphone: 'microphone',
  geolocation: 'geolocation',
  clipboardWrite: 'clipboard-write',
};

/** The page's Content-Security-Policy. Throws for a domain that is not an origin. */
export function policyOf({ csp }: PageMeta): string {
  const assets = sources(csp?.resourceDomains);
  const orElse = (named: unknown, keyword: string) => (sources(named).length > 0 ? sources(named) : [keyword]);
  const inline = ["'self'", "'unsafe-inline'", ...assets];
  const embedded = ["'self'", 'data:', ...assets];
  const directives = {
    'default-src': ["'none'"],
    'script-src': csp?.wasmUnsafeEval === true ? [...inline, "'wasm-unsafe-eval'"] : inline,
    'style-src': inline,
    'img-src': embedded,
    'media-src': embedded,
    'font-src': orElse(assets, "'none'"),
    'connect-src': orElse(csp?.connectDomains, "'none'"),
    'frame-src': orElse(csp?.frameDomains, "'none'"),
    'base-uri': orElse(csp?.baseUriDomains, "'self'"),
    // These two do not fall back on default-src in every browser, and a form could send data anywhere.
    'object-src': ["'none'"],
    'form-action': ["'none'"],
  };
  return Object.entries(directives)
    .map(([name, allowed]) => `${name} ${allowed.join(' ')}`)
    .join('; ');
}

/** The frame's `allow` attribute, if the host grants all that the page asks for. */
export function allowOf({ permissions }: PageMeta): string {
  const asked = Object.entries(FEATURES).filter(([name]) => permissions?.[name as keyof typeof FEATURES]);
  return asked.map(([, feature]) => feature).join('; ');
}

function sources(named: unknown): string[] {
  return [named ?? []].flat().map((source) => {
    if (typeof source === 'string' && (SOURCE.test(source) || LOCAL_SCHEME.test(source))) return source;
    throw new Error(`its csp names ${quote(source)}, which is not an origin`);
  });
}
