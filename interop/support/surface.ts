/** Reads a tool list as an agent does. */

import assert from "node:assert/strict";
import type { Schema } from "./samples.ts";

export const FORMS = ["flat", "grouped"] as const;
export type Form = (typeof FORMS)[number];

export interface Tool {
  name: string;
  inputSchema: Schema;
  annotations?: { readOnlyHint?: boolean };
}

export interface Call {
  name: string;
  arguments: Record<string, unknown>;
}

/** A grouped tool's discriminator: the first of its required fields. */
function discriminator({ inputSchema }: Tool): { field: string; actions: unknown[] } {
  const field = inputSchema.required?.[0] ?? "";
  return { field, actions: inputSchema.properties?.[field]?.enum ?? [] };
}

/** The call that reaches an app's action through the listed `tools`. */
export function callFor(tools: Tool[], app: string, action: string, input: object = {}): Call {
  const flat = tools.find((tool) => tool.name === `${app}_${action}`);
  if (flat) return { name: flat.name, arguments: { ...input } };
  const group = tools.find((tool) => tool.name.split("_")[0] === app && discriminator(tool).actions.includes(action));
  assert.ok(group, `no tool carries ${action} of ${app}`);
  return { name: group.name, arguments: { [discriminator(group).field]: action, ...input } };
}
