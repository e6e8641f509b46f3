/**
 * What a long audit log, a large policy and a caller who does not read cost. Run it with `interop/run operations.bench.ts`.
 *
 * MULLION_BENCH_RECORDS is the length of the log. The default is a million. MULLION_BENCH_PARTS picks among
 * `sqlite,postgres,policy,unread`.
 */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, readdirSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { type Postgres, startPostgres, storeAt } from "./replicas-postgres.ts";
import { scratch, shared } from "./support/files.ts";
import { cpuSeconds, peakMiB, residentMiB } from "./support/processes.ts";
import { HANDSHAKE, send, STATELESS } from "./support/rpc.ts";
import { type Config, mullion, run, serve, writeConfig } from "./support/servers.ts";

const RECORDS = Number(process.env.MULLION_BENCH_RECORDS ?? 1_000_000);
const DAYS = 80;
const DAY_MS = 86_400_000;
const ROUNDS = 3;
const AS_USER = { Authorization: "Bearer user" };

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];
const daysAgo = (days: number): string => new Date(Date.now() - days * DAY_MS).toISOString();
const FILTERS = [
  ["--after", "0", "-n", "1"],
  [],
  ["--who", "user-0"],
  ["--who", "user-777"],
  ["--who", "nobody"],
  ["--tenant", "tenant-7"],
  ["--action", "app7_tool3"],
  ["--action", "app0_*"],
  ["--action", "app7_*"],
  ["--kind", "change"],
  ["--who", "user-0", "--verdict", "denied"],
  ["--who", "user-0", "--app", "app7"],
  ["--since", daysAgo(61), "--until", daysAgo(60)],
  ["--until", daysAgo(45)],
  ["--who", "user-777", "--since", "30d"],
];

/** Half of all calls are one user's, to one app. One in 50 is denied, and one record in 1,000 is of a change. */
function record(n: number, start: number): Record<string, unknown> {
  const [user, app] = n % 2 ? [n % 1000, (n >> 1) % 50] : [0, 0];
  const time = start + Math.floor((DAYS * DAY_MS * n) / RECORDS);
  return {
    id: time * 1000,
    time: new Date(time).toISOString().replace("T", " ").replace("Z", "000Z"),
    kind: n % 1000 === 3 ? "change" : "call",
    who: `user-${user}`,
    via: "key",
    key_id: "config",
    address: "192.0.2.1",
    tenant: `tenant-${user % 20}`,
    app: `app${app}`,
    method: "tools/call",
    action: `app${app}_tool${Math.floor(n / 100) % 20}`,
    verdict: n % 50 === 4 ? "denied" : "allowed",
    outcome: "done",
    reason: `user-${user} holds the role reader of app${app} through group:staff`,
    duration_us: n % 9000,
    result_bytes: n % 5000,
    arguments: JSON.stringify({ path: `/srv/docs/${n}.md` }),
  };
}

/** An empty store's export, with the records added. */
async function writeExport(): Promise<string> {
  const [config, path, digest] = [writeConfig({}), join(scratch(), "export"), createHash("sha256")];
  await run(config, "store", "init");
  const write = (lines: string[]): void => {
    const text = `${lines.join("\n")}\n`;
    digest.update(text);
    appendFileSync(path, text);
  };
  const start = Date.now() - DAYS * DAY_MS;
  for (const line of (await run(config, "store", "export", "-")).stdout.trim().split("\n").slice(0, -1)) {
    write([line]);
    const { table }: { table?: { name: string; columns: string[] } } = JSON.parse(line);
    for (let first = 0; table?.name === "mullion_audit" && first < RECORDS; first += 10_000) {
      const batch = Array.from({ length: Math.min(10_000, RECORDS - first) }, (_, n) => record(first + n, start));
      write(batch.map((it) => JSON.stringify(table.columns.map((column) => it[column] ?? null))));
    }
  }
  appendFileSync(path, `${JSON.stringify({ end: { sha256: digest.digest("hex") } })}\n`);
  return path;
}

/** Runs a command to its end, and throws its output away. */
async function measure(config: string, ...line: string[]): Promise<{ ms: number; cpu: number; peak: number }> {
  const [{ command, args }, began, cpu] = [mullion(config, ...line), performance.now(), cpuSeconds(process.pid, "children")];
  const child = spawn(command, args, { stdio: "ignore" });
  let peak = 0;
  const sampling = setInterval(() => (peak = peakMiB(child.pid!) || peak), 50);
  const [status] = await once(child, "exit");
  clearInterval(sampling);
  assert.equal(status, 0, line.join(" "));
  return { ms: performance.now() - began, cpu: cpuSeconds(process.pid, "children") - cpu, peak };
}

async function report(name: string, config: string, ...line: string[]): Promise<void> {
  const { ms, cpu, peak } = await measure(config, ...line);
  console.log(`  ${name}: ${(ms / 1000).toFixed(2)} s, ${cpu.toFixed(2)} s of CPU, ${peak.toFixed(0)} MiB at most`);
}

async function viewActivity(tables: Config): Promise<void> {
  const server = await serve({ ...tables, server: { ...tables.server, admins: ["user"] }, users: { user: { key: "user" } } });
  const cookiesOf = (response: Response): string => response.headers.getSetCookie().map((it) => it.split(";")[0]).join("; ");
  const form = await fetch(new URL("/console/sign-in", server.url));
  const body = new URLSearchParams({ key: "user", csrf: /name="csrf" value="([^"]*)"/.exec(await form.text())![1] });
  const signedIn = await fetch(form.url, { method: "POST", body, headers: { cookie: cookiesOf(form) }, redirect: "manual" });
  for (const range of ["", "90d"]) {
    const began = performance.now();
    const page = await fetch(new URL(`/console/activity?range=${range}`, server.url), { headers: { cookie: cookiesOf(signedIn) } });
    assert.match(await page.text(), /\/srv\/docs/);
    console.log(`  Activity, ${range || "24h"}: ${(performance.now() - began).toFixed(0)} ms, ${peakMiB(server.pid).toFixed(0)} MiB at most`);
  }
  await server.stop();
}

async function longLog(database: string, store: string, file: string, postgres?: Postgres): Promise<void> {
  const tables = { server: { store, lease: "1m" } };
  const config = writeConfig(tables);
  console.log(`${database}, ${RECORDS} records, an export of ${statSync(file).size >> 20} MiB`);
  await report("store import", config, "store", "import", file);
  // What autovacuum would have done over those days.
  await postgres?.sql("VACUUM ANALYZE mullion_audit");
  const databaseCpu = (): number => (postgres ? cpuSeconds(postgres.pid(), "children") : 0);
  for (const filter of FILTERS) {
    const [rounds, before] = [[] as Awaited<ReturnType<typeof measure>>[], databaseCpu()];
    for (let round = 0; round < ROUNDS; round++) rounds.push(await measure(config, "audit", "--json", ...filter));
    const [ms, cpu] = [median(rounds.map((it) => it.ms)), median(rounds.map((it) => it.cpu * 1000))];
    // Its connections' processes count once they have ended.
    await sleep(500);
    const inDatabase = ((databaseCpu() - before) * 1000) / ROUNDS;
    console.log(`  audit ${filter.join(" ")}: ${ms.toFixed(0)} ms, ${cpu.toFixed(0)} ms of CPU, and ${inDatabase.toFixed(0)} in PostgreSQL`);
  }
  await report("store export", config, "store", "export", "-");
  await viewActivity(tables);
  await report("audit, all of it", config, "audit", "--json", "-n", `${RECORDS}`);
}

/** The corpus's servers, each bound to the group `staff`. */
function corpusApps(): Record<string, unknown> {
  const app = (file: string): unknown => ({
    command: "python3",
    args: [shared("tools/replay_server.py"), shared(`corpus/${file}`)],
    bind: { "*": ["staff"] },
  });
  return Object.fromEntries(readdirSync(shared("corpus")).map((file) => [file.replace(".json", ""), app(file)]));
}

async function firstLists(lists: number): Promise<void> {
  const server = await serve({ surface: { budget: 20_000 }, users: { user: { key: "user" } }, groups: { staff: ["user"] }, apps: corpusApps() });
  const before = cpuSeconds(server.pid);
  const list = async (): Promise<void> => assert.match(await (await send(server.url, STATELESS, "tools/list", {}, AS_USER)).text(), /"tools"/);
  await Promise.all(Array.from({ length: lists }, list));
  console.log(`${lists} first lists at once, under a budget: ${(cpuSeconds(server.pid) - before).toFixed(2)} s of CPU`);
  await server.stop();
}

async function accessReport(): Promise<void> {
  const users = Array.from({ length: 200 }, (_, n) => `user-${n}`);
  const config = writeConfig({ users: Object.fromEntries(users.map((name) => [name, {}])), groups: { staff: users }, apps: corpusApps() });
  console.log("200 users and the corpus");
  await report("access to one tool", config, "access", "--tool", "filesystem_write_file");
  await report("access to all", config, "access", "--csv");
}

/** One caller makes 100 calls that each give 10 MB, `pauseMs` apart, and reads nothing. */
async function unreadResults(pauseMs: number): Promise<void> {
  const results: Record<string, Buffer> = {
    initialize: Buffer.from(JSON.stringify({ protocolVersion: HANDSHAKE, capabilities: { tools: {} }, serverInfo: { name: "large", version: "1" } })),
    "tools/list": Buffer.from(JSON.stringify({ tools: [{ name: "get", inputSchema: { type: "object" } }] })),
    "tools/call": Buffer.from(JSON.stringify({ content: [{ type: "text", text: "x".repeat(10_000_000) }] })),
    ping: Buffer.from("{}"),
  };
  const upstream = createServer(async (request, response) => {
    const { id, method } = (await json(request).catch(() => ({}))) as { id?: unknown; method?: string };
    if (!method || !results[method]) return response.writeHead(method && id === undefined ? 202 : 405).end();
    response.setHeader("content-type", "application/json").write(`{"jsonrpc":"2.0","id":${JSON.stringify(id)},"result":`);
    response.write(results[method]);
    response.end("}");
  });
  await once(upstream.listen(0, "127.0.0.1").unref(), "listening");
  const large = { url: `http://127.0.0.1:${(upstream.address() as AddressInfo).port}/mcp`, bind: { "*": ["user"] } };
  const server = await serve({ users: { user: { key: "user" } }, apps: { large } });
  const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name: "large_get" } });
  const head = `POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer user\r\nContent-Type: application/json\r\nContent-Length: ${body.length}`;
  const sockets = [];
  for (let call = 0; call < 100; call++) {
    sockets.push(connect(Number(new URL(server.url).port), "127.0.0.1").on("error", () => {}).pause());
    sockets[call].write(`${head}\r\n\r\n${body}`);
    if (pauseMs) await sleep(pauseMs);
  }
  await sleep(35_000);
  console.log(`100 unread results, ${pauseMs} ms apart: ${peakMiB(server.pid).toFixed(0)} MiB at most, ${residentMiB(server.pid).toFixed(0)} MiB 35 s later`);
  for (const socket of sockets) socket.destroy();
  await server.stop();
}

console.log(`Load: ${readFileSync("/proc/loadavg", "utf8").trim()}`);
const wants = (part: string): boolean => process.env.MULLION_BENCH_PARTS?.includes(part) ?? true;
const file = wants("sqlite") || wants("postgres") ? await writeExport() : "";
if (wants("sqlite")) await longLog("SQLite", `sqlite:${join(scratch(), "mullion.db")}`, file);
if (wants("postgres")) {
  const postgres = await startPostgres();
  await longLog("PostgreSQL", storeAt(postgres.port), file, postgres);
}
if (wants("policy")) {
  await accessReport();
  for (const lists of [1, 50]) await firstLists(lists);
}
if (wants("unread")) for (const pauseMs of [50, 0]) await unreadResults(pauseMs);
