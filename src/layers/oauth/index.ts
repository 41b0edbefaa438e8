export type { OAuthAuthorizer, OAuthOptions } from './authorizer.ts';
export {
  type ClientCredentialsOptions,
  clientCredentials,
  type EnterpriseOptions,
  enterpriseManaged,
  type WorkloadOptions,
  workloadIdentity,
} from './machine-grants.ts';
export { authorizationUrlOf } from './problem.ts';
export type { RegistrationOptions } from './registration.ts';
export { type Callback, type SignInAuthorizer, type SignInOptions, signIn } from './sign-in.ts';
export { type CredentialStore, memoryStore } from './store.ts';
export type { OAuthClient, RegisteredClient } from './token-endpoint.ts';
