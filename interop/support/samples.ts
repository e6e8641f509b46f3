/** Makes arguments for a tool from its schema. */

import assert from "node:assert/strict";

export interface Schema {
  $ref?: string;
  type?: string | string[];
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  properties?: Record<string, Schema>;
  required?: string[];
  items?: Schema;
  minItems?: number;
  minimum?: number;
  exclusiveMinimum?: number;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
}

/** The first that fits is used. Between them they match every pattern of the corpus. */
const TEXTS = ['naïve "text"\n', "word", "KEY", "KEY-1", "example.com", "123e4567-e89b-42d3-a456-426614174000"];

/** Below this depth only required fields are filled in, which ends recursive schemas. */
const FULL_DEPTH = 4;

/** A value that is valid for `schema`, with its optional fields filled in too. */
export function sample(schema: Schema, root: Schema = schema, depth = 0): unknown {
  const inner = (child: Schema): unknown => sample(child, root, depth + 1);
  if (schema.$ref) return inner(resolve(root, schema.$ref));
  if ("const" in schema) return schema.const;
  if (schema.enum) return schema.enum.at(-1);
  const [variant] = schema.anyOf ?? schema.oneOf ?? [];
  if (variant) return inner({ ...schema, anyOf: undefined, oneOf: undefined, ...variant });

  switch ([schema.type].flat()[0] ?? (schema.properties ? "object" : "string")) {
    case "object": {
      const fields = Object.entries(schema.properties ?? {});
      const wanted = fields.filter(([name]) => depth < FULL_DEPTH || schema.required?.includes(name));
      // In reverse, so that a gateway which put keys in the schema's order would be caught.
      return Object.fromEntries(wanted.reverse().map(([name, field]) => [name, inner(field)]));
    }
    case "array":
      return Array.from({ length: schema.minItems || 1 }, () => inner(schema.items ?? {}));
    case "integer":
    case "number":
      return schema.minimum ?? (schema.exclusiveMinimum ?? 0) + 1;
    case "boolean":
      return true;
    case "null":
      return null;
    default:
      return text(schema);
  }
}

function text({ pattern = "", minLength = 0, maxLength }: Schema): string {
  const texts = TEXTS.map((each) => each.padEnd(minLength, "x").slice(0, maxLength));
  return texts.find((each) => new RegExp(pattern).test(each)) ?? assert.fail(`no sample matches ${pattern}`);
}

function resolve(root: Schema, reference: string): Schema {
  const [, ...path] = reference.split("/");
  return path.reduce((node, key) => Reflect.get(node, key), root);
}
