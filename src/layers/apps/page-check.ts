// Refuses a page whose author has asked for something that would otherwise be passed over in silence.
import { isObject, messageOf, quote } from '../../extend.ts';
import { checkOptions, type OptionKinds } from '../auth/common/index.ts';
import type { PageCsp, PageMeta } from './protocol.ts';
import { policyOf } from './sandbox.ts';

const CSP_KINDS: OptionKinds<PageCsp> = {
  connectDomains: 'array',
  resourceDomains: 'array',
  frameDomains: 'array',
  baseUriDomains: 'array',
  wasmUnsafeEval: 'boolean',
};
/** Unknown keys are sent to hosts. These would look like restrictions to the author, and restrict nothing. */
const FALSE_RESTRICTIONS = ['visible', 'visibility', 'scope'];

/** `meta` is all that is left of a page without the keys that the server itself reads. */
export function checkPageMeta(meta: PageMeta, toolName: string): void {
  const label = `the page of the tool ${quote(toolName)}`;
  const { csp = {}, permissions = {} } = meta;
  const stray = FALSE_RESTRICTIONS.find((key) => meta[key] !== undefined);
  if (stray) {
    throw new TypeError(`The key ${quote(stray)} does not restrict ${label}. Give it scopes, or restrict its tool`);
  }
  if (!isObject(permissions) || !Object.values(permissions).every((asked) => asked === undefined || isObject(asked))) {
    throw new TypeError(`The permissions of ${label} must be written as in { camera: {} }`);
  }
  checkOptions(`the csp of ${label}`, csp, CSP_KINDS);
  try {
    policyOf(meta);
  } catch (error) {
    throw new TypeError(`No host could show ${label}: ${messageOf(error)}`);
  }
}
