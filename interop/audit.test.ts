/** The audit log and the store of two replicas, on each database, and the move from one database to the other. */

import assert from "node:assert/strict";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { call, succeeds } from "./replicas-cluster.ts";
import { startPostgres, storeAt } from "./replicas-postgres.ts";
import { connectV1, connectV2 } from "./support/clients.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { mullion, run, type Server, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const SECRET = "the secret that the replicas share";
const TOKEN = "ghp_4xQ9zR7mK2vL8nB3cD6fH1jT5wY0";
const SQLITE = "sqlite:mullion.db";

interface AuditRecord {
  cursor: string;
  action: string;
  verdict: string;
  outcome: string | null;
  key_id: string | null;
  address: string | null;
  client: string | null;
  count: number | null;
  arguments: unknown;
}

const postgres = await startPostgres();

/** A store of its own. */
async function onPostgres(name: string): Promise<string> {
  await postgres.sql(`CREATE SCHEMA ${name}`);
  return `${storeAt(postgres.port)}?options[search_path]=${name}`;
}

function configOn(store: string): string {
  const every = { command: "mcp-server-everything", args: ["stdio"], env: { API_TOKEN: TOKEN }, result_limit: 500 };
  return writeConfig({
    server: { store, secret: SECRET, lease: "1m" },
    audit: { arguments: true },
    users: { member: {}, lead: {} },
    apps: { every: { ...every, bind: { "*": ["member"] } }, time: { command: "mcp-server-time", install: false } },
  });
}

async function ok(config: string, ...line: string[]): Promise<string> {
  const { status, stdout, stderr } = await run(config, ...line);
  assert.equal(status, 0, stderr);
  return stdout;
}

async function audit(config: string, ...options: string[]): Promise<AuditRecord[]> {
  return (await ok(config, "audit", "--jsonl", ...options)).split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

const serve = (config: string): Promise<Server> => start(mullion(config, "serve"));
const newKey = async (config: string): Promise<{ id: string; key: string }> => JSON.parse(await ok(config, "key", "create", "member", "--json"));

for (const [database, store] of [["SQLite", SQLITE], ["PostgreSQL", await onPostgres("complete")]]) {
  test(`on ${database}, one log has the calls, refusals and configs of both replicas, though one is killed`, async () => {
    const config = configOn(store);
    const keys = [await newKey(config), await newKey(config), await newKey(config)];
    const replicas = await Promise.all([serve(config), serve(config)]);
    const clients = await Promise.all([connectV1, connectV2].map((it, index) => it({ url: replicas[index].url, key: keys[index].key })));
    for (const client of clients) await call(client, "every_echo", { message: `it is ${TOKEN}` });
    const unended = succeeds(call(clients[1], "every_trigger-long-running-operation", { duration: 100, steps: 1 }));
    await until("the slow call has a record", async () => (await audit(config, "--action", "every_trigger*")).length > 0);
    await replicas[1].stop("SIGKILL");

    for (let guess = 0; guess < 40; guess++) {
      const response = await fetch(replicas[0].url, { method: "POST", headers: { Authorization: `Bearer guess-${guess}` } });
      assert.equal(response.status, 401);
    }
    process.kill(replicas[0].pid, "SIGHUP");
    await until("it has reloaded", () => replicas[0].log().includes("Reloaded"));
    await Promise.all(clients.map((client) => client.close()));
    assert.deepEqual([await unended, await replicas[0].stop()], [false, 0]);

    const calls = (await audit(config, "--kind", "call")).toSorted((a, b) => a.action.localeCompare(b.action));
    assert.deepEqual(calls.map(({ outcome }) => outcome), ["done", "done", "running"]);
    assert.deepEqual(new Set(calls.map(({ key_id }) => key_id)), new Set([keys[0].id, keys[1].id]));
    assert.deepEqual(new Set(calls.map(({ client, address }) => `${client} ${address}`)), new Set(["interop/1 127.0.0.1"]));
    assert.deepEqual(calls[0].arguments, { message: "it is [secret]" });
    const refusals = await audit(config, "--kind", "sign_in");
    assert.equal(refusals.reduce((sum, { count }) => sum + count!, 0), 40);
    assert.equal((await audit(config, "--action", "config.load")).length, 3);
    const listed: { last_used: string | null }[] = JSON.parse(await ok(config, "key", "list", "--json"));
    assert.deepEqual(listed.map(({ last_used }) => last_used !== null), [true, true, false]);
  });
}

test("a store moves to PostgreSQL whole, and a restore gives no cursor out again", async () => {
  const config = configOn(SQLITE);
  const pointAt = (store: string): void => writeFileSync(config, readFileSync(config, "utf8").replace(/^store = .*/m, `store = "${store}"`));
  const backup = join(dirname(config), "mullion.db.backup");
  const { key } = await newKey(config);
  await ok(config, "app", "pin", "every");
  await ok(config, "app", "install", "time", "--bind", "reader=member");
  await ok(config, "app", "disable", "time");
  await ok(config, "rule", "add", "--deny", "--who", "member", "--app", "every", "--tools", "get-env");
  await ok(config, "guard", "add", "--app", "every", "--tools", "get-sum", "--approvers", "lead");

  const alone = await serve(config);
  const before = await connectV2({ url: alone.url, key });
  const sum = { name: "every_get-sum", arguments: { a: 1, b: 2 } };
  const { _meta: waiting } = await before.callTool(sum);
  const { _meta: cut } = await before.callTool({ name: "every_echo", arguments: { message: `${"word ".repeat(3000)}\nthe end` } });
  const idOf = (meta: unknown): string => (meta as { id: string }).id;
  await before.close();
  await alone.stop();
  const [log, drift] = [await audit(config, "--after", "0"), await run(config, "drift")];
  await ok(config, "store", "export", backup);
  assert.equal(statSync(backup).mode & 0o777, 0o600);

  pointAt(await onPostgres("moved"));
  const refused = await run(config, "serve");
  assert.deepEqual([refused.status, /mullion store import/.test(refused.stderr)], [1, true]);
  await ok(config, "store", "import", backup);
  assert.deepEqual([await audit(config, "--after", "0"), await run(config, "drift")], [log, drift]);

  const replicas = await Promise.all([serve(config), serve(config)]);
  const clients = await Promise.all(replicas.map(({ url }) => connectV2({ url, key })));
  for (const client of clients) {
    await assert.rejects(call(client, "every_get-env"), /Unknown tool/);
    await assert.rejects(call(client, "time_get_current_time", { timezone: "UTC" }), /Unknown tool/);
    assert.match(await call(client, "mullion_result", { id: idOf(cut?.["mullion/result"]), find: "the end" }), /the end/);
  }
  await ok(config, "approval", "approve", idOf(waiting?.["mullion/approval"]), "--as", "lead");
  assert.match(textOf((await clients[1].callTool(sum)) as ToolResult), /is 3/);
  await Promise.all(clients.map((client) => client.close()));
  await Promise.all(replicas.map((replica) => replica.stop()));

  // A follower that had read past the backup goes on from its cursor, and misses nothing that is written after the restore.
  const { cursor } = (await audit(config)).at(-1)!;
  pointAt(await onPostgres("restored"));
  await ok(config, "store", "import", backup);
  await ok(config, "key", "revoke", "member");
  assert.deepEqual((await audit(config, "--after", cursor)).map(({ action }) => action), ["key.revoke"]);
});

test("the replicas' shared secret moves with their store", async () => {
  const config = configOn(await onPostgres("first"));
  await (await serve(config)).stop();
  const backup = join(dirname(config), "backup");
  await ok(config, "store", "export", backup);

  const other = writeConfig({ server: { store: await onPostgres("second"), secret: `not ${SECRET}` } });
  await ok(other, "store", "import", backup);
  const replica = await serve(other);
  assert.match(await (await fetch(new URL("/readyz", replica.url))).text(), /its secret is not that of the other replicas/);
  await replica.stop();
});
