/** Large results of real servers. Tokens are counted by a tokenizer that is not the gateway's. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { after, test } from "node:test";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { connectV1 } from "./support/clients.ts";
import { readJson, scratch, shared } from "./support/files.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { serve } from "./support/servers.ts";

const LIMIT = 10_000;

type Result = ToolResult & { _meta?: { "mullion/result"?: { id: string; bytes: number; tokens: number; next?: number } } };

const corpus = readdirSync(shared("corpus")).map((file) => ({
  server: file.replace(".json", ""),
  tools: readJson<{ tools: { name: string; description?: string; inputSchema: object }[] }>(shared(`corpus/${file}`)).tools,
}));
const queries = readFileSync(shared("retrieval/metatool-queries.jsonl"), "utf8").trim().split("\n").map((line) => JSON.parse(line));

const folder = scratch();
const git = (...args: string[]) => execFileSync("git", ["-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com", ...args]);
cpSync(shared("openapi"), folder, { recursive: true });
git("init", "--quiet");
git("add", ".");
git("commit", "--quiet", "--message", "Add three API documents");
cpSync(shared("retrieval/metatool-queries.jsonl"), join(folder, "queries.jsonl"));
const cell = (value: unknown) => `"${String(value).replaceAll('"', '""')}"`;
writeFileSync(join(folder, "queries.csv"), ["query,tool", ...queries.map((it) => [it.query, it.tools[0]].map(cell).join(","))].join("\r\n"));

const memory = join(scratch(), "memory.jsonl");
const entities = corpus.flatMap(({ server, tools }) =>
  tools.map((tool) => ({ type: "entity", name: `${server}/${tool.name}`, entityType: server, observations: [tool.description ?? "", JSON.stringify(tool.inputSchema)] })),
);
writeFileSync(memory, entities.map((entity) => JSON.stringify(entity)).join("\n"));

const sysroot = execFileSync("rustc", ["--print", "sysroot"], { encoding: "utf8" }).trim();
const page = readFileSync(join(sysroot, "share/doc/rust/COPYRIGHT-library.html"), "utf8").replaceAll("<details", "<details open");
const site = createServer((_, response) => response.setHeader("content-type", "text/html").end(page)).listen(0, "127.0.0.1");
await once(site, "listening");

const modules = join(import.meta.dirname, "node_modules");
const chromium = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
const common = { bind: { "*": ["staff"] }, tenants: ["*"], isolation: "shared" };
const gateway = await serve({
  users: { agent: { key: "agent" }, rival: { key: "rival", tenant: "acme" } },
  groups: { staff: ["agent", "rival"] },
  surface: { form: "flat" },
  apps: {
    files: { command: "mcp-server-filesystem", args: [folder, modules], ...common },
    git: { command: "mcp-server-git", ...common },
    memory: { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: memory }, ...common },
    web: { command: "playwright-mcp", args: ["--headless", "--isolated", "--no-sandbox", "--executable-path", chromium], cwd: scratch(), ...common },
  },
});
const searching = `${gateway.url}?form=search`;
const [unlimited, agent, rival] = await Promise.all([
  connectV1({ url: gateway.url, key: "agent" }),
  connectV1({ url: searching, key: "agent" }),
  connectV1({ url: searching, key: "rival" }),
]);
after(async () => {
  await Promise.all([unlimited, agent, rival].map((client) => client.close()));
  await gateway.stop();
  site.close();
});
const call = async (client: typeof agent, name: string, input: object) =>
  (await client.callTool({ name, arguments: { ...input } }, undefined, { timeout: 300_000 })) as Result;
await call(unlimited, "web_browser_navigate", { url: `http://127.0.0.1:${(site.address() as AddressInfo).port}/` });

interface Case {
  question: string;
  tool: string;
  input: object;
  /** What the selection relies on, which the first reply must show. */
  shown: string[];
  selection: { path?: string; fields?: string[]; find?: string };
  /** The answer, worked out from the whole result without the gateway. Lines that were found are given without offsets. */
  answer(whole: string): unknown;
}

const read = (name: string) => ({ tool: "files_read_text_file", input: { path: join(folder, name) } });
const linesWith = (wanted: string) => (whole: string) => whole.split("\n").filter((line) => line.toLowerCase().includes(wanted));
const ofTool = () => queries.filter((it) => it.tools[0] === "calculator").map((it) => it.query);
const values = (object: object): any[] => Object.values(object);

const cases: Case[] = [
  {
    question: "Which operations delete something? (indented JSON)",
    ...read("discord.json"),
    shown: ["paths: map of", "$.paths[*]: {", "delete: object"],
    selection: { path: "$.paths[*].delete.operationId" },
    answer: (whole) => values(JSON.parse(whole).paths).flatMap((item) => item.delete?.operationId ?? []),
  },
  {
    question: "What do the POST operations do? (indented JSON)",
    ...read("qdrant.json"),
    shown: ["$.paths[*].post: {", "summary: string", "operationId: string"],
    selection: { path: "$.paths[*].post", fields: ["operationId", "summary"] },
    answer: (whole) => values(JSON.parse(whole).paths).flatMap(({ post }) => (post ? { operationId: post.operationId, summary: post.summary } : [])),
  },
  {
    question: "Which queries are for the calculator? (JSON lines)",
    ...read("queries.jsonl"),
    shown: ["$[*]: {", "query: string", "tools: list of 1"],
    selection: { path: "$[?@.tools[0]=='calculator'].query" },
    answer: ofTool,
  },
  {
    question: "The same (CSV)",
    ...read("queries.csv"),
    shown: ["$[*]: {query: string, tool: string}"],
    selection: { path: "$[?@.tool=='calculator'].query" },
    answer: ofTool,
  },
  {
    question: "Which packages does the scope have? (a tree)",
    tool: "files_directory_tree",
    input: { path: `${modules}/` },
    shown: ["$[*]: {name: string", "$[*].children[*]: {name: string"],
    selection: { path: "$[?@.name=='@modelcontextprotocol'].children[*].name" },
    answer: () => readdirSync(join(modules, "@modelcontextprotocol")),
  },
  {
    question: "Which entities are of one type? (JSON beside its twin)",
    tool: "memory_read_graph",
    input: {},
    shown: ["$.entities[*]: {name: string, entityType: string"],
    selection: { path: `$.entities[?@.entityType=='${corpus[0]!.server}'].name` },
    answer: () => corpus[0]!.tools.map((tool) => `${corpus[0]!.server}/${tool.name}`),
  },
  {
    question: "Which files does the commit add? (a diff)",
    tool: "git_git_show",
    input: { repo_path: folder, revision: "HEAD" },
    shown: ["+++ "],
    selection: { find: "+++ " },
    answer: linesWith("+++ "),
  },
  {
    question: "Which crates does the page name? (a page's snapshot)",
    tool: "web_browser_snapshot",
    input: {},
    shown: ["- heading"],
    selection: { find: "[level=3]" },
    answer: linesWith("[level=3]"),
  },
];

for (const { question, tool, input, shown, selection, answer } of cases) {
  test(question, async (t) => {
    const whole = textOf(await call(unlimited, tool, input));
    const first = await call(agent, "mullion_call", { name: tool, arguments: input });
    const { id, tokens } = first._meta?.["mullion/result"] ?? assert.fail(`not cut: ${textOf(first).slice(0, 300)}`);
    for (const part of shown) assert.ok(textOf(first).includes(part), `no ${part} in:\n${textOf(first)}`);

    const selected = await call(agent, "mullion_result", { id, ...selection });
    const text = selected.content[0]!.text!;
    const found = selection.find ? text.trimEnd().split("\n").map((line) => line.replace(/^\d+: /, "")) : JSON.parse(text);
    assert.ok(found.length > 1, text);
    assert.deepEqual(found, answer(whole));

    const size = countTokens(whole);
    const [opening, rest] = [textOf(first), JSON.stringify({ id, ...selection }) + textOf(selected)].map((it) => countTokens(it));
    const spent = opening! + rest!;
    t.diagnostic(`${size} tokens; first reply ${opening}; to the answer ${spent}, ${((100 * spent) / size).toFixed(1)}%`);
    assert.ok(size > 50_000 && spent <= size / 10, `${spent} of ${size}`);
    assert.ok(Math.abs(tokens - size) < size / 20, `said to have ${tokens}, and has ${size}`);
  });
}

test("the pieces join to the whole, each within the limit, and another tenant gets none", async () => {
  const { tool, input } = read("queries.jsonl");
  let result = await call(agent, "mullion_read", { name: tool, arguments: input });
  const { id } = result._meta!["mullion/result"]!;
  let joined = "";
  for (;;) {
    assert.ok(countTokens(textOf(result)) <= LIMIT && result.content[0]!.text!.endsWith("\n"));
    joined += result.content[0]!.text;
    const { next } = result._meta!["mullion/result"]!;
    if (next === undefined) break;
    result = await call(agent, "mullion_result", { id, offset: next });
  }
  assert.equal(joined, readFileSync(input.path, "utf8"));
  assert.deepEqual(await call(rival, "mullion_result", { id }), await call(rival, "mullion_result", { id: "0" }));
});
