import { isLoopback, isPublicAddress } from '../../auth/common/index.ts';

/** Whether a URL names a private place outright. Where a host name leads, only the sender can tell. */
export function isWrittenPrivate(url: URL): boolean {
  const isAddress = /^\[|^[\d.]+$/.test(url.hostname);
  return isLoopback(url) || (isAddress && !isPublicAddress(url.hostname.replace(/^\[|\]$/g, '')));
}
