/** Two tenants and the real memory server: what one tenant's admin can reach and see. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { connectV1 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { mullion, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const memory = (tenants: string[]) => ({
  command: "mcp-server-memory",
  env: { MEMORY_FILE_PATH: join(scratch(), "memory.jsonl") },
  tenants,
  bind: { "*": ["acme-staff", "globex-finance"] },
});
const path = writeConfig({
  users: { lead: { key: "lead", tenant: "acme" }, "globex-clerk": { key: "clerk", tenant: "globex" } },
  groups: { "acme-staff": ["lead"], "globex-finance": ["globex-clerk"] },
  allow: [{ who: "lead", operations: ["admin"], tenant: "acme" }],
  deny: [
    { who: "*", app: "notes", tools: ["delete_*"] },
    { who: "lead", app: "notes", tools: ["read_graph"] },
  ],
  apps: {
    notes: memory(["*"]),
    payroll: { ...memory(["globex"]), bind: { "*": ["globex-finance"] } },
    pilot: { ...memory(["*"]), install: false },
    broken: { ...memory(["*"]), command: "sh", args: ["-c", "echo globex-password >&2; exit 1"] },
  },
});

function operator(...words: string[]): string {
  const { command, args } = mullion(path, ...words);
  return execFileSync(command, args, { encoding: "utf8", stdio: "pipe" });
}

operator("app", "install", "pilot", "--tenant", "globex");
const gateway = await start(mullion(path, "serve"));
await until("the gateway is ready", async () => (await fetch(new URL("/readyz", gateway.url))).ok);
const lead = await connectV1({ url: gateway.url, key: "lead" });
after(() => lead.close().finally(() => gateway.stop()));

async function administer(action: string, more: Record<string, unknown> = {}): Promise<ToolResult> {
  return (await lead.callTool({ name: "mullion_admin", arguments: { action, ...more } })) as ToolResult;
}

async function toolsOf(key: string): Promise<string[]> {
  const client = await connectV1({ url: gateway.url, key });
  const { tools } = await client.listTools().finally(() => client.close());
  return tools.map((tool) => tool.name);
}

test("another tenant's app is out of reach", async () => {
  assert.equal(textOf(await administer("bind", { app: "payroll", role: "*", who: "lead" })), "there is no app `payroll`");
  assert.equal(textOf(await administer("install", { app: "pilot" })), "there is no app `pilot`");
  assert.deepEqual((await toolsOf("lead")).filter((name) => /^(payroll|pilot)_/.test(name)), []);
  assert.ok((await toolsOf("clerk")).includes("payroll_read_graph"));
});

test("a new user is under the same denies, and is gone when removed", async () => {
  const { key } = JSON.parse(textOf(await administer("create_key", { user: "double" }))) as { key: string };
  await administer("bind", { app: "notes", role: "*", who: "double" });
  const tools = await toolsOf(key);
  assert.ok(tools.includes("notes_create_entities"));
  assert.deepEqual(tools.filter((name) => /^notes_(delete_|read_graph)/.test(name)), []);

  await administer("remove_user", { user: "double" });
  await assert.rejects(toolsOf(key));
});

test("no other tenant's name and no standard error is shown", async () => {
  const down = (await lead.callTool({ name: "broken_read_graph", arguments: {} })) as ToolResult;
  assert.equal(textOf(down), "`broken` is not available: it is down. The call did not run. Try again later.");
  const results = await Promise.all([
    ...["apps", "groups", "rules", "keys", "users", "audit"].map((action) => administer(action)),
    administer("explain", { user: "lead", tool: "broken_read_graph" }),
  ]);
  for (const result of results) {
    assert.ok(!result.isError, textOf(result));
    assert.doesNotMatch(textOf(result), /globex/);
  }
  assert.match(operator("audit"), /globex-password/);
});

test("the cluster's disable and deny stay", async () => {
  const [{ id }] = JSON.parse(operator("rule", "add", "--deny", "--who", "lead", "--app", "broken", "--tenant", "acme", "--json")) as [{ id: number }];
  operator("app", "disable", "notes", "--tenant", "acme");
  await until("the app is off", async () => !(await toolsOf("lead")).includes("notes_open_nodes"));
  assert.match(textOf(await administer("remove_rule", { rule: id })), /set by a cluster admin/);
  await administer("uninstall", { app: "notes" });
  for (const action of ["enable", "install"]) {
    assert.match(textOf(await administer(action, { app: "notes" })), /only a cluster admin/);
  }
  assert.ok((await toolsOf("clerk")).includes("notes_open_nodes"));
});
