/** One config and lock file on two stores: a SQLite one as in CI, and two replicas on PostgreSQL. */

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "smol-toml";
import { call, succeeds } from "./replicas-cluster.ts";
import { startPostgres, storeAt } from "./replicas-postgres.ts";
import { connectV2 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { mullion, run, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

/** The time server names its zone in its tools' definitions, so two zones are two versions. */
const [OLD, NEW] = ["Europe/Lisbon", "Asia/Seoul"];

function deploy(config: string, zone: string): void {
  const time = { command: "mcp-server-time", args: ["--local-timezone", zone], bind: { reader: ["staff"] } };
  const next = join(scratch(), "next.toml");
  writeFileSync(next, stringify({ apps: { time } }));
  renameSync(next, join(dirname(config), "teams/time.toml"));
}

function checkout(server: Record<string, string>): string {
  const users = { member: { key: "member" }, watcher: { key: "watcher" } };
  const config = writeConfig({ include: ["teams/*.toml"], server: { ...server, auditors: ["watcher"] }, users, groups: { staff: ["member"] } });
  mkdirSync(join(dirname(config), "teams"));
  deploy(config, OLD);
  return config;
}

const lockOf = (config: string): string => join(dirname(config), "mullion.lock");

const postgres = await startPostgres();
const shared = { store: storeAt(postgres.port), secret: "the secret that the replicas share", lease: "1m" };
const ci = checkout({});
const configs = [checkout(shared), checkout(shared)];
assert.equal((await run(ci, "app", "pin", "time", "--lock")).status, 0);
for (const config of configs) copyFileSync(lockOf(ci), lockOf(config));
const replicas = await Promise.all(configs.map((config) => start(mullion(config, "serve"))));
const clients = await Promise.all(replicas.map(({ url }) => connectV2({ url, key: "member" })));

test("replicas take a new version one by one, and no call fails", async () => {
  let [calls, failures, isOver] = [0, 0, false];
  const load = clients.map(async (client) => {
    for (; !isOver; await sleep(20), calls++) if (!(await succeeds(call(client, "time_get_current_time", { timezone: "UTC" })))) failures++;
  });

  deploy(ci, NEW);
  const diff = await run(ci, "app", "diff", "time", "--json");
  assert.equal(diff.status, 1);
  assert.equal((await run(ci, "app", "pin", "time", "--keep-old", "--digest", JSON.parse(diff.stdout).digest)).status, 0);
  for (const [index, config] of configs.entries()) {
    copyFileSync(lockOf(ci), lockOf(config));
    deploy(config, NEW);
    await until("the replica has the new version", async () => JSON.stringify(await clients[index].listTools()).includes(NEW));
  }
  isOver = true;
  await Promise.all(load);
  assert.ok(calls > 0);
  assert.equal(failures, 0);
});

test("both stores give the same access, until one drifts", async () => {
  const [inCi, inProduction] = [await run(ci, "access", "--csv"), await run(configs[0], "access", "--csv")];
  assert.match(inCi.stdout, /"member","default","time","time_convert_time","reader","group:staff"/);
  assert.deepEqual(inProduction, inCi);
  assert.equal((await run(configs[0], "access", "--against", ci)).status, 0);
  assert.equal((await run(configs[0], "drift")).status, 0);

  await run(configs[0], "group", "add", "staff", "watcher");
  const drift = await run(configs[1], "drift");
  assert.equal(drift.status, 1);
  assert.match(drift.stdout, /watcher is in group:staff/);
});

test("an auditor reads the log, and changes nothing", async () => {
  const auditor = await connectV2({ url: replicas[1].url, key: "watcher" });
  assert.match(await call(auditor, "mullion_admin", { action: "audit", user: "member" }), /time_get_current_time/);
  await assert.rejects(call(auditor, "mullion_admin", { action: "disable", app: "time" }));
});
