import type { ListResourcesResult, MaybePromise } from '../../../core.ts';
import type { CompleteCallback } from '../schemas/completable.ts';
import { UriTemplate } from './uri-template.ts';

interface Callbacks<Context> {
  list: ((context: Context) => MaybePromise<ListResourcesResult>) | undefined;
  complete?: Record<string, CompleteCallback>;
}

/** A URI template, with how to list its resources and to complete its variables. */
export class ResourceTemplate<Context> {
  readonly uriTemplate: UriTemplate;
  readonly #callbacks: Callbacks<Context>;

  constructor(uriTemplate: string | UriTemplate, callbacks: Callbacks<Context>) {
    this.uriTemplate = typeof uriTemplate === 'string' ? new UriTemplate(uriTemplate) : uriTemplate;
    this.#callbacks = callbacks;
  }

  get listCallback(): Callbacks<Context>['list'] {
    return this.#callbacks.list;
  }

  completeCallback(variable: string): CompleteCallback | undefined {
    const { complete = {} } = this.#callbacks;
    return Object.hasOwn(complete, variable) ? complete[variable] : undefined;
  }
}
