/** The official client makes the same requests of real servers directly and through Mullion. The outcomes agree. */

import assert from "node:assert/strict";
import { mkdirSync, rmSync } from "node:fs";
import { describe, test } from "node:test";
import { connectV1, connectV2 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { type RealServer, realServers } from "./support/real-servers.ts";
import { serveList } from "./support/servers.ts";
import { type Call, callFor, type Tool } from "./support/surface.ts";
import { until } from "./support/wait.ts";

type Client = Awaited<ReturnType<typeof connectV1 | typeof connectV2>>;
type Form = "direct" | "flat" | "grouped" | "search";

/** The servers are of the handshake era, and the second client asks for the stateless one. */
const RUNS = [
  ["flat", connectV1],
  ["grouped", connectV2],
  ["search", connectV1],
] as const;

/** What a 2026-07-28 result has that the older revisions do not. */
const PER_HOP = ["resultType", "ttlMs", "cacheScope", "io.modelcontextprotocol/serverInfo"];

/** A result or an error, without what differs between the eras. */
async function outcomeOf(request: Promise<unknown>): Promise<{ isError?: boolean }> {
  const outcome = await request.catch(({ code, message, data }) => {
    // Version 1 of the client puts the code before the message.
    return { isError: true, code, data, message: message.replace(/^(MCP error -?\d+: )+/, "") };
  });
  const isEmptyMeta = (key: string, value: object): boolean => key === "_meta" && Object.keys(value).length === 0;
  return JSON.parse(JSON.stringify(outcome), (key, value) =>
    PER_HOP.includes(key) || isEmptyMeta(key, value) ? undefined : value,
  );
}

/** Makes all of a server's requests, as an agent would in this form, and gives each outcome under a label. */
async function exercise(client: Client, slug: string, server: RealServer, form: Form): Promise<Record<string, unknown>> {
  const prefix = form === "direct" ? "" : `${slug}_`;
  // On a loaded machine a server may start more slowly than the first list waits.
  const tools = await until(`${slug} is listed`, async () => {
    const listed = (await client.listTools()).tools as Tool[];
    if (form !== "search") return listed.some(({ name }) => form === "direct" || name.startsWith(slug)) && listed;
    const describe = { name: "mullion_describe", arguments: { name: prefix + server.calls[0][0] } };
    return !(await outcomeOf(client.callTool(describe))).isError && listed;
  });
  function callOf(tool: string, input: object = {}): Call {
    if (form === "direct") return { name: tool, arguments: { ...input } };
    if (form === "search") return { name: "mullion_call", arguments: { name: prefix + tool, arguments: input } };
    return callFor(tools, slug, tool, input);
  }

  const outcomes: Record<string, unknown> = {};
  for (const [index, [tool, input]] of server.calls.entries()) {
    outcomes[`call ${index}: ${tool}`] = await outcomeOf(client.callTool({ ...callOf(tool, input) }));
  }
  for (const [tool, input] of server.invalid) {
    assert.ok((await outcomeOf(client.callTool({ ...callOf(tool, input) }))).isError, `${form}: ${tool} ran`);
  }
  for (const [index, [name, input]] of (server.prompts ?? []).entries()) {
    outcomes[`prompt ${index}: ${name}`] = await outcomeOf(client.getPrompt({ name: prefix + name, arguments: input }));
  }
  for (const uri of server.resources ?? []) outcomes[uri] = await outcomeOf(client.readResource({ uri }));
  return outcomes;
}

/** What a flat list says of each tool that a model or a client acts on. */
async function definitions(client: Client, prefix: string): Promise<unknown> {
  const tools = (await client.listTools()).tools.filter(({ name }) => name.startsWith(prefix));
  const summary = tools.map(({ name, description, annotations, inputSchema }) => {
    const fields = Object.keys(inputSchema.properties ?? {});
    return [name.slice(prefix.length), { description, annotations, fields, required: inputSchema.required ?? [] }];
  });
  return Object.fromEntries(summary);
}

describe("directly and through Mullion", { concurrency: 2 }, () => {
  for (const slug of Object.keys(realServers(""))) {
    test(slug, async () => {
      const folder = scratch();
      const server = realServers(folder)[slug];
      const { command, args, env, cwd } = server;
      const entry = { command, args, env, cwd };

      /** Each run finds the same folder in the same state, since results name their paths. */
      async function run(form: Form, connect: () => Promise<Client>): Promise<{ outcomes: unknown; tools: unknown }> {
        rmSync(folder, { recursive: true });
        mkdirSync(folder);
        server.prepare?.();
        const client = await connect();
        try {
          const outcomes = await exercise(client, slug, server, form);
          return { outcomes, tools: await definitions(client, form === "direct" ? "" : `${slug}_`) };
        } finally {
          await client.close();
        }
      }

      const direct = await run("direct", () => connectV1(entry));
      const [first] = Object.values(direct.outcomes as Record<string, { isError?: boolean }>);
      assert.ok(!first.isError, JSON.stringify(first));
      for (const [form, connect] of RUNS) {
        const relayed = await run(form, () => connect(serveList({ [slug]: entry }, "--form", form)));
        assert.deepEqual({ [form]: relayed.outcomes }, { [form]: direct.outcomes });
        if (form === "flat") assert.deepEqual(relayed.tools, direct.tools);
      }
    });
  }
});
