/** Real servers keep two tenants' data apart, and do not hand their own credentials to a caller. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { connectV1 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, mullion, run, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const bind = { "*": ["staff"] };

function configOf(apps: Config): string {
  const users = { ann: { tenant: "acme" }, bob: { tenant: "globex" } };
  return writeConfig({ users, groups: { staff: ["ann", "bob"] }, apps });
}

/** One call, through a gateway that is started for it. */
async function call(config: string, user: string, name: string, input: Record<string, unknown> = {}): Promise<string> {
  const client = await connectV1(mullion(config, "stdio", "--as", user));
  try {
    return textOf((await client.callTool({ name, arguments: input })) as ToolResult);
  } finally {
    await client.close();
  }
}

test("each tenant's memory is its own, outlasts the gateway, and goes with a purge", async () => {
  const config = configOf({
    memory: { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: "${data}/memory.jsonl" }, bind },
    files: { command: "mcp-server-filesystem", args: ["."], isolation: "shared", bind },
  });
  const entities = [{ name: "Merger", entityType: "plan", observations: [] }];
  await call(config, "ann", "memory_create_entities", { entities });
  assert.match(await call(config, "ann", "memory_read_graph"), /Merger/);
  assert.doesNotMatch(await call(config, "bob", "memory_read_graph"), /Merger/);

  const path = join(dirname(config), "mullion-data/memory/tenants/acme/memory.jsonl");
  assert.match(readFileSync(path, "utf8"), /Merger/);
  assert.doesNotMatch(await call(config, "bob", "files_read_text_file", { path }), /Merger/);

  const { command, args } = mullion(config, "app", "uninstall", "memory", "--purge");
  execFileSync(command, args);
  assert.ok(!existsSync(path));
});

test("a server that is pointed at a tenant's folder works, though the tenant `default` has none", async () => {
  const root = scratch();
  for (const tenant of ["acme", "globex"]) {
    mkdirSync(join(root, tenant));
    writeFileSync(join(root, tenant, "note"), `for ${tenant}`);
  }
  const config = configOf({ files: { command: "mcp-server-filesystem", args: [`${root}/\${tenant}`], bind } });
  const read = (tenant: string): Promise<string> => call(config, "bob", "files_read_text_file", { path: join(root, tenant, "note") });
  assert.equal(await read("globex"), "for globex");
  assert.match(await read("acme"), /Access denied/);
});

test("get-env shows settings and no secret", async () => {
  const settings = { DEBUG_MODE: "true", REGION: "eu-west-1", ROOT: scratch(), SERVER: "db.internal.example.com" };
  const secrets = { API_TOKEN: 'quote " and \\ slash', GREETING: randomUUID(), DB_PASSWORD: "postgres" };
  const file = join(scratch(), "app.env");
  writeFileSync(file, `FROM_FILE=${randomUUID()}\n`);
  const env = { ...settings, ...secrets, DATABASE_URL: "postgres://app:p%40ssw0rd@db/main" };
  const config = configOf({ all: { command: "mcp-server-everything", env, env_file: file, isolation: "shared", bind } });

  const shown: Record<string, string> = JSON.parse(await call(config, "ann", "all_get-env"));
  for (const [name, value] of Object.entries(settings)) assert.equal(shown[name], value);
  for (const name of [...Object.keys(secrets), "FROM_FILE"]) assert.equal(shown[name], "[secret]", name);
  assert.equal(shown.DATABASE_URL, "postgres://app:[secret]@db/main");
});

test("a prompt and a resource of a tenant's own instance can be explained and denied", async () => {
  const config = configOf({ all: { command: "mcp-server-everything", tenants: ["*"], bind } });
  const uri = "demo://resource/static/document/features.md";
  for (const [name, option, pattern] of [["all_simple-prompt", "--prompts", "simple-prompt"], [uri, "--resources", uri]]) {
    assert.equal((await run(config, "explain", "--as", "bob", name)).status, 0, name);
    assert.equal((await run(config, "rule", "add", "--deny", "--who", "bob", "--app", "all", option, pattern)).status, 0, name);
    assert.equal((await run(config, "explain", "--as", "bob", name)).status, 1, name);
  }
});

test("a later user of a removed user's id gets a process of its own", async (t) => {
  const config = configOf({ all: { command: "mcp-server-everything", isolation: "caller", tenants: ["*"], bind } });
  const gateway = await start(mullion(config, "serve"));
  t.after(() => gateway.stop());
  for (let person = 0; person < 2; person++) {
    await run(config, "group", "add", "staff", "temp");
    const key = (await run(config, "key", "create", "temp")).stdout.trim();
    const client = await until("the key works", () => connectV1({ url: gateway.url, key }).catch(() => undefined));
    const toggled = await client.callTool({ name: "all_toggle-subscriber-updates", arguments: {} }).finally(() => client.close());
    assert.match(textOf(toggled as ToolResult), /^Started/);
    assert.equal((await run(config, "user", "remove", "temp")).status, 0);
  }
});

test("a server's standard error does not reach another tenant's caller", async () => {
  const script = 'test "$0" = default && exec mcp-server-memory; echo internal-detail >&2; exit 3';
  const config = configOf({ memory: { command: "sh", args: ["-c", script, "${tenant}"], bind } });
  assert.equal(
    await call(config, "bob", "memory_read_graph"),
    "`memory` is not available: it ended (exit status: 3). The call did not run.",
  );
});

test("a tenant's first call to a server on demand works, though it no longer starts for `default`", async () => {
  const flag = join(scratch(), "broken");
  const script = `test "$0" = default -a -e ${flag} && exit 3; exec mcp-server-memory`;
  const config = configOf({ memory: { command: "sh", args: ["-c", script, "${tenant}"], start: "on-demand", bind } });
  assert.equal((await run(config, "check")).status, 0);
  writeFileSync(flag, "");
  assert.match(await call(config, "ann", "memory_read_graph"), /entities/);
});
