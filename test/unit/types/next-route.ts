// `export { handler as POST }` in a Next.js route. `next build` checks the parameters of the last signature in this way.
import type { FetchHandler } from '../../../src/web/index.ts';

type First<F> = F extends (...args: [infer T, any]) => any ? T : never;
type Second<F> = F extends (...args: [any, infer T]) => any ? T : never;

declare const handler: FetchHandler;
declare const request: First<FetchHandler>;
declare const context: Second<FetchHandler>;

request satisfies Request;
context satisfies { params: Promise<any> };
handler satisfies (request: Request, context: { params: Promise<{ transport: string }> }) => Promise<Response>;
