// What the layers that talk to other parties on the web share. It is no entry of the package, and imports no other package.
export { type Depth, depthsOf, isPublicAddress, type Resolver, systemResolver } from './addresses.ts';
export { readBytes, readText } from './body.ts';
export { fillTenant, fitsTemplate, isLoopback, isTemplate, metadataPlaces, pathOf, sameIssuer } from './identifiers.ts';
export { checkOptions, type OptionKinds } from './option-check.ts';
export {
  adviceOn,
  BEARER_TYPES,
  CLIENT_REFUSALS,
  GRANT_REFUSALS,
  ISSUER_WIDE_SCOPES,
  PASSING_ERRORS,
  TOKEN_CLAIMS,
} from './providers.ts';
export { Turns } from './turns.ts';
