/** The official clients, behind one interface. */

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import type { ClientCapabilities } from "@modelcontextprotocol/sdk/types.js";
import { peer, scratch } from "./files.ts";
import { HANDSHAKE, type Response, type Revision, STATELESS, type ToolResult } from "./rpc.ts";
import type { Command } from "./servers.ts";
import type { Call, Tool } from "./surface.ts";
import { PATIENCE_MS } from "./wait.ts";

export type Target = { url: string; key: string } | Command;

export interface Session {
  list(): Promise<Tool[]>;
  /** Rejects if the answer is a JSON-RPC error. */
  call(call: Call): Promise<ToolResult>;
  close(): Promise<void>;
}

const IDENTITY = { name: "interop", version: "1" };
const PATIENT = { timeout: PATIENCE_MS };

const headers = (key: string): Record<string, string> => ({ Authorization: `Bearer ${key}` });

/** The TypeScript SDK 1.x, which speaks the handshake era. */
export async function connectV1(target: Target, capabilities: ClientCapabilities = {}): Promise<ClientV1> {
  const client = new ClientV1(IDENTITY, { capabilities });
  const transport =
    "url" in target
      ? new HttpV1(new URL(target.url), { requestInit: { headers: headers(target.key) } })
      : new StdioV1({ ...target, stderr: "ignore" });
  await client.connect(transport, PATIENT);
  return client;
}

/** The TypeScript client 2.x, which must find for itself that the stateless era is served. */
export async function connectV2(target: Target, options: v2.ClientOptions = {}): Promise<v2.Client> {
  const client = new v2.Client(IDENTITY, { versionNegotiation: { mode: "auto" }, ...options });
  const transport =
    "url" in target
      ? new v2.StreamableHTTPClientTransport(new URL(target.url), { requestInit: { headers: headers(target.key) } })
      : new StdioV2({ ...target, stderr: "ignore" });
  await client.connect(transport, PATIENT);
  assert.equal(client.getNegotiatedProtocolVersion(), STATELESS);
  return client;
}

function typescript(client: ClientV1 | v2.Client): Session {
  return {
    list: async () => (await client.listTools()).tools as Tool[],
    call: async (call) => (await client.callTool({ ...call })) as ToolResult,
    close: () => client.close(),
  };
}

async function python(target: Target, revision: Revision): Promise<Session> {
  // Left to choose, it falls back to the handshake when apps take over ten seconds to start, as they may here.
  const stateless = "url" in target ? "auto" : STATELESS;
  const mode = revision === HANDSHAKE ? "legacy" : stateless;
  const child = spawn("python3", [peer("python_client.py"), mode, JSON.stringify(target)]);
  const exit = once(child, "exit");
  let log = "";
  child.stderr.on("data", (text) => (log += text));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();

  async function receive<T>(): Promise<T> {
    const line = await lines.next();
    assert.ok(!line.done, log);
    const { result, error }: Response<T> = JSON.parse(line.value);
    if (error) throw Object.assign(new Error(), error);
    return result!;
  }
  function ask<T>(call: Call | null): Promise<T> {
    child.stdin.write(`${JSON.stringify(call)}\n`);
    return receive();
  }

  assert.equal(await receive(), revision);
  return {
    list: async () => (await ask<{ tools: Tool[] }>(null)).tools,
    call: ask,
    async close() {
      child.stdin.end();
      assert.deepEqual(await exit, [0, null], log);
    },
  };
}

/** The Inspector's CLI, which connects anew for each request. */
export function inspector(target: Target, era: "legacy" | "modern"): Omit<Session, "close"> {
  const home = scratch();
  const config = join(home, "servers.json");
  const server = "url" in target ? { type: "http", url: target.url, headers: headers(target.key) } : target;
  writeFileSync(config, JSON.stringify({ mcpServers: { mullion: server } }));
  const connection = ["--config", config, "--server", "mullion", "--connect-timeout", `${PATIENCE_MS}`];

  async function run<T>(...request: string[]): Promise<T> {
    const args = ["--cli", ...connection, "--protocol-era", era, "--method", ...request];
    const { stdout } = await promisify(execFile)("mcp-inspector", args, {
      env: { PATH: process.env.PATH, HOME: home },
    });
    return JSON.parse(stdout);
  }

  return {
    list: async () => (await run<{ tools: Tool[] }>("tools/list")).tools,
    call: (call) => run("tools/call", "--tool-name", call.name, "--tool-args-json", JSON.stringify(call.arguments)),
  };
}

/** The clients that keep a connection. */
export const CLIENTS: Record<string, (target: Target) => Promise<Session>> = {
  "TypeScript 1.x": async (target) => typescript(await connectV1(target)),
  "TypeScript 2.x": async (target) => typescript(await connectV2(target)),
  [`Python in ${HANDSHAKE}`]: (target) => python(target, HANDSHAKE),
  [`Python in ${STATELESS}`]: (target) => python(target, STATELESS),
};
