/** A real MCP Apps server through the gateway, used as a host uses it. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, test } from "node:test";
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { connectV1, connectV2 } from "./support/clients.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { serve } from "./support/servers.ts";

const MIME_TYPE = "text/html;profile=mcp-app";
const HOST = { extensions: { "io.modelcontextprotocol/ui": { mimeTypes: [MIME_TYPE] } } };
/** What the server's page calls. It is for the page alone. */
const POLL = "poll-system-stats";

const keys = { viewer: randomUUID(), limited: randomUUID() };
const gateway = await serve({
  users: { viewer: { key: keys.viewer }, limited: { key: keys.limited } },
  groups: { all: ["viewer", "limited"] },
  apps: { monitor: { command: "mcp-system-monitor-server", args: ["--stdio"], bind: { "*": ["all"] } } },
  deny: [{ who: "limited", app: "monitor", tools: [POLL] }],
});
after(() => gateway.stop());

interface UiTool {
  name: string;
  _meta?: { ui?: { resourceUri?: string; visibility?: string[] } };
}

type Host = Pick<Client, "listTools" | "callTool" | "readResource" | "close">;

const HOSTS: Record<string, (url: string, key: string) => Promise<Host>> = {
  "TypeScript 1.x": (url, key) => connectV1({ url, key }, HOST),
  "TypeScript 2.x": async (url, key) => (await connectV2({ url, key }, { capabilities: HOST })) as unknown as Host,
};

const isVisibleTo = (audience: string, tool: UiTool): boolean => tool._meta?.ui?.visibility?.includes(audience) ?? true;

for (const [client, connect] of Object.entries(HOSTS)) {
  for (const form of ["flat", "grouped", "brief", "search"]) {
    test(`${form}, ${client} shows the page, and the page calls its tool`, async (t) => {
      const host = await connect(`${gateway.url}?form=${form}`, keys.viewer);
      t.after(() => host.close());
      const tools = (await host.listTools()).tools as UiTool[];
      const forModel = tools.filter((tool) => isVisibleTo("model", tool));
      assert.ok(!JSON.stringify(forModel).includes(POLL));

      const [opener] = forModel.filter((tool) => tool._meta?.ui?.resourceUri);
      assert.equal(opener.name, "monitor_get-system-info");
      assert.ok((await host.callTool({ name: opener.name })).structuredContent);
      const { contents } = await host.readResource({ uri: opener._meta!.ui!.resourceUri! });
      assert.equal(contents[0].mimeType, MIME_TYPE);

      // A host passes a page's call on only if it has listed a tool of that name.
      assert.ok(tools.some((tool) => tool.name === POLL && isVisibleTo("app", tool)));
      assert.ok((await host.callTool({ name: POLL, arguments: {} })).structuredContent);
    });
  }
}

test("search does not find what is for the page, and a client with no pages is listed none", async (t) => {
  const client = await connectV1({ url: `${gateway.url}?form=search`, key: keys.viewer });
  t.after(() => client.close());
  assert.ok((await client.listTools()).tools.every((tool) => tool.name.startsWith("mullion_")));
  const hits = textOf((await client.callTool({ name: "mullion_search", arguments: { query: "poll system" } })) as ToolResult);
  assert.ok(hits.includes("monitor_get-system-info") && !hits.includes(POLL), hits);
});

test("a deny holds for the page too", async (t) => {
  const host = await connectV1({ url: gateway.url, key: keys.limited }, HOST);
  t.after(() => host.close());
  assert.ok(!JSON.stringify(await host.listTools()).includes(POLL));
  await assert.rejects(host.callTool({ name: POLL }), new RegExp(`Unknown tool: ${POLL}$`));
});
