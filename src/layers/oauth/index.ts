export type { Resolver } from '../auth/common/index.ts';
export type { OAuthAuthorizer } from './authorizer.ts';
export type { CryptoKey, PrivateKey } from './library.ts';
export {
  type ClientCredentialsOptions,
  clientCredentials,
  type EnterpriseOptions,
  enterpriseManaged,
  type WorkloadOptions,
  workloadIdentity,
} from './machine-grants.ts';
export {
  type NetworkOptions,
  type OAuthClient,
  type OAuthOptions,
  type ProviderOptions,
  type RegisteredClient,
  SINGLE_USER,
} from './options.ts';
export { authorizationUrlOf } from './problem.ts';
export type { RegistrationOptions } from './registration.ts';
export { type Callback, type SignInAuthorizer, type SignInOptions, signIn } from './sign-in.ts';
export { type CredentialStore, memoryStore } from './store.ts';
