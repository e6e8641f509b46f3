/** Behind `--servers`, the real filesystem server serves what it serves when a client starts it directly. */

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport, type StdioServerParameters } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ListRootsRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { built, scratch } from "./support/files.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";

const project = scratch();
const files = { command: "mcp-server-filesystem", args: ["."] };

function throughMullion(): StdioServerParameters {
  const list = join(scratch(), "servers.json");
  writeFileSync(list, JSON.stringify({ mcpServers: { files } }));
  return { command: built("mullion"), args: ["stdio", "--servers", list], env: { MULLION_DATA_DIR: scratch() } };
}

/** What the server says that it may reach, when a client with this root, or with no roots, runs it in the project. */
async function allowedFolders(server: StdioServerParameters, tool: string, root?: string): Promise<string> {
  const client = new Client({ name: "interop", version: "1" }, { capabilities: root ? { roots: {} } : {} });
  if (root) client.setRequestHandler(ListRootsRequestSchema, () => ({ roots: [{ uri: pathToFileURL(root).href }] }));
  await client.connect(new StdioClientTransport({ ...server, cwd: project, stderr: "ignore" }));
  try {
    await client.listTools();
    return textOf((await client.callTool({ name: tool, arguments: {} })) as ToolResult);
  } finally {
    await client.close();
  }
}

test("`.` is the client's folder, not the list's", async () => {
  const direct = await allowedFolders(files, "list_allowed_directories");
  assert.ok(direct.includes(project), direct);
  assert.equal(await allowedFolders(throughMullion(), "files_list_allowed_directories"), direct);
});

test("the client's roots reach the server before its first call", async () => {
  const root = scratch();
  const allowed = await allowedFolders(throughMullion(), "files_list_allowed_directories", root);
  assert.ok(allowed.includes(root) && !allowed.includes(project), allowed);
});
