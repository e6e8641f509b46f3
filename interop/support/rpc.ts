/** Single requests over HTTP, for tests that need the response as it was sent. */

import { PATIENCE_MS } from "./wait.ts";

export const HANDSHAKE = "2025-11-25";
export const STATELESS = "2026-07-28";
export const REVISIONS = [HANDSHAKE, STATELESS] as const;
export type Revision = (typeof REVISIONS)[number];

export interface Response<T> {
  result?: T;
  error?: { code: number; message: string; data?: unknown };
}

export interface ToolResult {
  content: { type: string; text?: string }[];
  isError?: boolean;
}

export const textOf = (result?: ToolResult): string => result?.content.map((block) => block.text).join("\n") ?? "";

type Params = { name?: string; arguments?: unknown };

export async function post<T>(url: string, revision: Revision, method: string, params: Params = {}): Promise<Response<T>> {
  return (await (await send(url, revision, method, params)).json()) as Response<T>;
}

/** Resolves when the response's headers have come. */
export function send(
  url: string,
  revision: Revision,
  method: string,
  params: Params,
  moreHeaders: Record<string, string> = {},
): ReturnType<typeof fetch> {
  const headers = new Headers({ "content-type": "application/json", accept: "application/json", ...moreHeaders });
  headers.set("mcp-protocol-version", revision);
  headers.set("mcp-method", method);
  if (params.name) headers.set("mcp-name", params.name);
  const _meta = {
    "io.modelcontextprotocol/protocolVersion": revision,
    "io.modelcontextprotocol/clientCapabilities": {},
  };
  const message = { jsonrpc: "2.0", id: 1, method, params: revision === STATELESS ? { ...params, _meta } : params };
  const signal = AbortSignal.timeout(PATIENCE_MS);
  return fetch(url, { method: "POST", headers, body: JSON.stringify(message), signal });
}
