/** What two replicas on PostgreSQL say of their health, and how they take edits. */

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { test } from "node:test";
import { call } from "./replicas-cluster.ts";
import { startPostgres, storeAt } from "./replicas-postgres.ts";
import { connectV1, connectV2 } from "./support/clients.ts";
import { type Config, mullion, run, type Server, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const [FIRST, SECOND, THIRD] = ["first", "second", "third"].map((name) => `the ${name} secret of these replicas, and long`);
const postgres = await startPostgres();

const configWith = (server: Config["server"], rest: Config = {}): string =>
  writeConfig({ ...rest, server: { store: storeAt(postgres.port), lease: "1m", ...server } });
const serve = (path: string): Promise<Server> => start(mullion(path, "serve"));
const isReady = async ({ url }: Server): Promise<boolean> => (await fetch(new URL("/readyz", url))).ok;
const hasMetric = async ({ url }: Server, line: string): Promise<boolean> =>
  (await (await fetch(new URL("/metrics", url))).text()).split("\n").includes(line);

test("an edit cuts no call, and a purge restarts the tenant's instance on each replica", async () => {
  const every = { command: "mcp-server-everything", args: ["stdio"], env: { LABEL: "old" }, tenants: ["acme"] };
  const path = configWith(
    { secret: FIRST },
    { users: { ann: { key: "ann", tenant: "acme" } }, apps: { every: { ...every, bind: { "*": ["ann"] } } } },
  );
  const replicas = await Promise.all([serve(path), serve(path)]);
  const clients = await Promise.all([connectV1, connectV2].map((it, index) => it({ url: replicas[index].url, key: "ann" })));
  const environment = (index: number): Promise<string> => call(clients[index], "every_get-env");
  for (const index of [0, 1]) assert.match(await environment(index), /"LABEL": "old"/);
  const status = await run(path, "status", "--json");
  assert.deepEqual([status.status, JSON.parse(status.stdout).length], [0, 2]);

  const slow = clients.map((it) => call(it, "every_trigger-long-running-operation", { duration: 20, steps: 1 }));
  writeFileSync(path, readFileSync(path, "utf8").replace('"old"', '"new"'));
  for (const index of [0, 1]) {
    const first = await until("the new process answers", async () => /"LABEL": "new"[^]*/.exec(await environment(index))?.[0]);
    assert.match(first, /`every` was restarted/);
  }
  for (const result of await Promise.all(slow)) assert.match(result, /completed/);

  assert.equal((await run(path, "app", "uninstall", "every", "--purge", "--tenant", "acme")).status, 0);
  assert.equal((await run(path, "app", "install", "every", "--tenant", "acme")).status, 0);
  assert.equal((await run(path, "status")).status, 0);
  for (const index of [0, 1]) assert.match(await environment(index), /`every` was restarted/);
  await Promise.all(clients.map((client) => client.close()));
  await Promise.all(replicas.map((replica) => replica.stop()));
});

test("a replica with another secret, or none, is not ready until the secret is changed or given up", async () => {
  const paths = [{ secret: FIRST }, { secret: THIRD }, {}].map((server) => configWith(server));
  const right = await serve(paths[0]);
  const [wrong, without] = await Promise.all(paths.slice(1).map(serve));
  assert.deepEqual(await Promise.all([right, wrong, without].map(isReady)), [true, false, false]);
  assert.ok((await hasMetric(wrong, "mullion_secret_mismatch 1")) && (await hasMetric(wrong, "mullion_ready 0")));
  assert.deepEqual(await Promise.all(paths.map(async (path) => (await run(path, "status")).status)), [0, 1, 1]);
  assert.match((await run(paths[1], "status")).stdout, /its `secret` is not the one/);

  const rotated = await serve(configWith({ secret: SECOND, old_secrets: [FIRST] }));
  await until("the first replica knows", () => hasMetric(right, "mullion_secret_mismatch 1"));
  assert.deepEqual(await Promise.all([right, rotated, wrong].map(isReady)), [true, true, false]);

  assert.equal((await run(paths[1], "secret", "purge", "--yes")).status, 0);
  await until("the lost secret is given up", () => isReady(wrong));
  await Promise.all([right, wrong, without, rotated].map((replica) => replica.stop()));
});
