/** A JSON Schema: 2020-12 unless `$schema` names 2019-09 or draft-07. */
export type JsonSchema = { readonly [keyword: string]: unknown };

/** One way in which a value breaks its schema. The shape is that of Standard Schema. */
export interface SchemaIssue {
  readonly message: string;
  readonly path?: ReadonlyArray<PropertyKey | { readonly key: PropertyKey }> | undefined;
}

/** Returns the issues with a value, or `undefined` if it conforms. It never changes the value. */
export type SchemaCheck = (value: unknown) => readonly SchemaIssue[] | undefined;

/** By name, the checks for the keyword `format`. Each sees only strings. A format that has none is not checked. */
export type Formats = Readonly<Record<string, RegExp | ((text: string) => boolean)>>;

/** What a validator is told about a schema and its values. */
export interface CompileOptions {
  /** The schema comes from a peer: neither compiling nor checking may stall the process. */
  untrusted?: boolean;
  /** The values are plain data, as from `JSON.parse`, so only `Object.prototype` has anything to inherit. */
  parsed?: boolean;
  formats?: Formats | undefined;
}

/** A JSON Schema implementation. `mcp-keel` has one built in; `mcp-keel/core` takes one as an option. */
export interface SchemaValidator {
  /** Throws at once for a mistake in the schema, but may leave costly work to the first check. */
  compile(schema: JsonSchema, options?: CompileOptions): SchemaCheck;
}

/** The outcome of validating with a Standard Schema. */
export type Verdict<Value> =
  { readonly value: Value; readonly issues?: undefined } | { readonly issues: readonly SchemaIssue[] };

type JsonSchemaConverter = (options: { readonly target: string }) => Record<string, unknown>;

/** A schema of any library that implements Standard Schema. To be listed, it needs Standard JSON Schema too. */
export interface StandardSchema<Input = unknown, Output = Input> {
  readonly '~standard': {
    readonly version: 1;
    readonly vendor: string;
    readonly validate: (value: unknown) => Verdict<Output> | Promise<Verdict<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
    readonly jsonSchema?: { readonly input: JsonSchemaConverter; readonly output: JsonSchemaConverter };
  };
}

/** Either kind of schema. */
export type Schema = JsonSchema | StandardSchema | TypedJsonSchema;

/** A JSON Schema whose type is an interface, as TypeBox makes them. An interface does not count as having any key. */
export type TypedJsonSchema =
  { readonly type: string } | { readonly anyOf: readonly unknown[] } | { readonly allOf: readonly unknown[] };

/** The type of the values that a schema lets through. */
export type Infer<S> = S extends StandardSchema<unknown, infer Output> ? Output : FromJsonSchema<S>;

/** The type of the values that a schema accepts, before its defaults and transforms. */
export type InferInput<S> = S extends StandardSchema<infer Input, unknown> ? Input : FromJsonSchema<S>;

// Only the keywords that say what a value is. Following `$ref` or conditionals would slow editors down.
type FromJsonSchema<S> = S extends { const: infer Value }
  ? Value
  : S extends { enum: readonly (infer Value)[] }
    ? Value
    : S extends { properties: infer Properties }
      ? FromProperties<Properties, S extends { required: readonly (infer Name)[] } ? Name : never>
      : S extends { anyOf: readonly (infer Member)[] } | { oneOf: readonly (infer Member)[] }
        ? FromJsonSchema<Member>
        : S extends { type: infer Type }
          ? FromType<Type extends readonly (infer Name)[] ? Name : Type, S>
          : unknown;

type FromType<Type, S> = Type extends 'array'
  ? (S extends { prefixItems: unknown } ? unknown : S extends { items: infer Item } ? FromJsonSchema<Item> : unknown)[]
  : Type extends keyof Primitives
    ? Primitives[Type]
    : unknown;

interface Primitives {
  string: string;
  number: number;
  integer: number;
  boolean: boolean;
  null: null;
  object: { [key: string]: unknown };
}

type FromProperties<Properties, Required> = Flat<
  { -readonly [Name in keyof Properties & Required]: FromJsonSchema<Properties[Name]> } & {
    -readonly [Name in Exclude<keyof Properties, Required>]?: FromJsonSchema<Properties[Name]>;
  }
>;

type Flat<T> = { [Key in keyof T]: T[Key] } & {};
