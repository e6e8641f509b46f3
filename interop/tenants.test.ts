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
import { type Config, mullion, writeConfig } from "./support/servers.ts";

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
