// The benchmark's tools on the official TypeScript SDK: node sdk.mts TOOLS_FILE NODE_PROJECT
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import type { AddressInfo } from "node:net";
import type { CallToolRequest, CallToolResult, ListToolsResult, Tool } from "@modelcontextprotocol/server";

const [toolsFile, project] = process.argv.slice(2);
const load = createRequire(`${project}/`);
const sdk: typeof import("@modelcontextprotocol/server") = load("@modelcontextprotocol/server");
const adapter: typeof import("@modelcontextprotocol/node") = load("@modelcontextprotocol/node");
const tools: Tool[] = JSON.parse(readFileSync(toolsFile, "utf8"));

// The SDK makes a server for each request. Its low-level one need not register 500 tools each time.
function makeServer(): InstanceType<typeof sdk.Server> {
  const server = new sdk.Server({ name: "bench", version: "1" }, { capabilities: { tools: {} } });
  server.setRequestHandler("tools/list", (): ListToolsResult => ({ tools }));
  server.setRequestHandler(
    "tools/call",
    ({ params }: CallToolRequest): CallToolResult => ({
      content: [{ type: "text", text: String(params.arguments?.text) }],
    }),
  );
  return server;
}

const http = createServer(adapter.toNodeHandler(sdk.createMcpHandler(makeServer)));
http.listen(0, "127.0.0.1", () => console.log(String((http.address() as AddressInfo).port)));
