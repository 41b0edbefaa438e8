import { readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { REVISIONS } from 'mcp-keel';
import { isObject } from 'mcp-keel/extend';
import { specDir } from './spec-dir.ts';

/** These hold a user's schema, whose keywords are no fields of MCP. */
const USER_DATA = ['inputSchema', 'outputSchema'];

/** The official JSON Schema of one revision. Ajv applies it, so that our own validator is not its own judge. */
class OfficialSchema {
  readonly definitions: Record<string, any>;
  readonly #ajv: Ajv;
  readonly #prefix: string;

  constructor(revision: string) {
    const document = JSON.parse(readFileSync(`${specDir}/mcp/${revision}/schema.json`, 'utf8'));
    this.definitions = document.$defs ?? document.definitions;
    this.#prefix = `mcp#/${document.$defs ? '$defs' : 'definitions'}/`;
    correct(this.definitions);
    const formats = {
      uri: (text) => URL.canParse(text),
      byte: /^[A-Za-z0-9+/]*={0,2}$/,
      'uri-template': true as const,
    };
    this.#ajv = new (document.$defs ? Ajv2020 : Ajv)({ strict: false, formats }).addSchema(document, 'mcp');
  }

  /** The definition of a request or notification. */
  nameOf(method: string): string | undefined {
    const names = Object.keys(this.definitions).filter((name) => !/^(Client|Server)/.test(name));
    return names.find((name) => this.definitions[name].properties?.method?.const === method);
  }

  resultOf(method: string): string {
    const name = this.nameOf(method)?.replace(/Request$/, 'Result');
    return name && name in this.definitions ? name : 'EmptyResult';
  }

  faults(name: string, value: unknown): string[] {
    const validate = this.#ajv.getSchema(this.#prefix + name);
    if (!validate) return [`there is no ${name}`];
    return validate(value) ? [] : [`${name}: ${this.#ajv.errorsText(validate.errors)}`];
  }

  /** The paths of the members of a value that these definitions name. */
  declared(names: string[], value: unknown): Set<string> {
    const paths = new Set<string>();
    const walk = (schema: any, item: any, path: string): void => {
      if (!isObject(schema) || typeof item !== 'object' || item === null) return;
      const { $ref, allOf = [], anyOf = [], items, properties = {}, additionalProperties } = schema as any;
      const isOtherBranch = ['type', 'method', 'mode'].some(
        (tag) => properties[tag]?.const !== undefined && tag in item && properties[tag].const !== item[tag],
      );
      if (isOtherBranch) return;
      for (const part of [this.definitions[$ref?.split('/').at(-1)], ...allOf, ...anyOf]) walk(part, item, path);
      for (const [key, member] of Object.entries(item)) {
        const isNamed = !Array.isArray(item) && Object.hasOwn(properties, key);
        if (isNamed) paths.add(`${path}/${key}`);
        if (USER_DATA.includes(key)) continue;
        walk(Array.isArray(item) ? items : isNamed ? properties[key] : additionalProperties, member, `${path}/${key}`);
      }
    };
    for (const name of names) walk(this.definitions[name], value, '');
    return paths;
  }
}

/** Where schema.json says less than schema.ts, from which it is generated and which is authoritative. */
function correct({ ElicitResult, JSONValue }: Record<string, any>): void {
  const allow = (schema: any, ...types: string[]) => {
    for (const branch of schema ? (schema.anyOf ?? [schema]) : []) {
      if ([branch.type].flat().includes('integer')) branch.type = [branch.type, ...types].flat();
    }
  };
  allow(ElicitResult?.properties.content.additionalProperties, 'number');
  allow(JSONValue, 'number', 'null');
}

export const official = Object.fromEntries(REVISIONS.map((revision) => [revision, new OfficialSchema(revision)]));
