/** `server-everything` on a free loopback port: Streamable HTTP at /mcp, and the old HTTP+SSE at /sse. */

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { SSEServerTransport } from "@modelcontextprotocol/sdk/server/sse.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
// @ts-expect-error: the package has no type declarations. Its own launcher listens on every interface.
import * as untyped from "@modelcontextprotocol/server-everything/dist/server/index.js";

const everything: { createServer(): { server: McpServer } } = untyped;
const sessions = new Map<unknown, StreamableHTTPServerTransport>();
const streams = new Map<unknown, SSEServerTransport>();

async function newSession(): Promise<StreamableHTTPServerTransport> {
  const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => void sessions.set(id, transport),
  });
  await everything.createServer().server.connect(transport);
  return transport;
}

const server = createServer(async (request, response) => {
  const { pathname, searchParams } = new URL(request.url ?? "", "http://localhost");
  const stream = streams.get(searchParams.get("sessionId"));
  if (pathname === "/mcp") {
    const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession());
    await transport.handleRequest(request, response);
  } else if (pathname === "/sse" && request.method === "GET") {
    const transport = new SSEServerTransport("/message", response);
    streams.set(transport.sessionId, transport);
    await everything.createServer().server.connect(transport);
  } else if (stream) {
    await stream.handlePostMessage(request, response);
  } else {
    response.writeHead(404).end();
  }
});
server.listen(0, "127.0.0.1", () => {
  console.error(`Serving MCP at http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`);
});
