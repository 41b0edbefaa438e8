import { ProtocolError } from '../wire/errors.ts';

/** The official package's two classes of errors. The code of an `SdkError` is a member of an enum of its own. */
export interface ErrorClasses {
  ProtocolError: new (code: number, message: string, data?: unknown) => Error;
  SdkError: new (code: never, message: string) => Error;
}

/** A failure on this side of the wire, such as a timeout. */
class SdkError extends Error {
  override name = 'SdkError';
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export const errorClasses: ErrorClasses = { ProtocolError, SdkError };

/** Has the adapter throw the official package's classes, so that a server's `instanceof` tests hold. */
export function useErrorClasses({ ProtocolError, SdkError }: ErrorClasses): void {
  Object.assign(errorClasses, { ProtocolError, SdkError });
}

export function sdkError(code: string, message: string): Error {
  return new errorClasses.SdkError(code as never, message);
}
