/** Upstreams die, hang and flood at random, and the config is edited, while calls keep coming to them and to their healthy neighbours. */

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import type { Fault } from "./peers/unruly-server.ts";
import { scratch } from "./support/files.ts";
import { descendants, isRunning, openFiles, residentMiB } from "./support/processes.ts";
import { post, REVISIONS, textOf, type ToolResult } from "./support/rpc.ts";
import { type Command, type Config, run, script, serve, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const SECONDS = Number(process.env.MULLION_CHAOS_SECONDS ?? 20);
const SEED = process.env.MULLION_CHAOS_SEED ?? "1";

const FAULTS: Fault[] = ["die", "hang", "notices", "garbage", "stderr", "oversize", "twice"];
const HEALTHY = ["steady", "steady-http"];
const VICTIMS = ["first", "second", "remote"];
const CALLERS_PER_APP = 4;
const EDIT_EVERY_MS = 5000;

/** A number in [0, 1) that depends on the seed and the label alone, so that timing changes no choice. */
const random = (label: string): number =>
  createHash("sha256").update(`${SEED} ${label}`).digest().readUInt32BE() / 2 ** 32;

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1];

const unruly = (transport: "stdio" | "http", folder: string): Command => script("unruly-server.ts", transport, folder);

function configOf(apps: Record<string, object>): Config {
  const bound = Object.entries(apps).map(([slug, app]) => [slug, { ...app, bind: { "*": ["all"] } }]);
  const access = { users: { tester: {} }, groups: { all: ["tester"] } };
  return { ...access, limits: { upstream_message_bytes: "4MiB" }, apps: Object.fromEntries(bound) };
}

const lines = (folder: string, file: string): string[] => readFileSync(join(folder, file), "utf8").trim().split("\n");

/** Makes calls, each with an id of its own, and keeps how they ended. */
class Load {
  readonly succeeded: string[] = [];
  /** The calls of which the gateway said that they did not run. */
  readonly refused: string[] = [];
  readonly healthyFailures: string[] = [];
  readonly #url: string;
  #count = 0;

  constructor(url: string) {
    this.#url = url;
  }

  async call(app: string, fault?: Fault): Promise<boolean> {
    const id = `${app} ${fault ?? "plain"} ${this.#count++}`;
    const revision = REVISIONS[this.#count % REVISIONS.length];
    const params = { name: `${app}_work`, arguments: { id, fault } };
    const { result, error } = await post<ToolResult>(this.#url, revision, "tools/call", params);
    if (result && !result.isError) {
      assert.equal(result.content[0].text, id, "a call got another's result");
      this.succeeded.push(id);
      return true;
    }
    const why = error?.message ?? textOf(result);
    if (error || why.includes("did not run")) this.refused.push(id);
    if (HEALTHY.includes(app)) this.healthyFailures.push(why);
    return false;
  }
}

test(`${SECONDS} seconds of chaos, with seed ${SEED}`, async (t) => {
  const folder = scratch();
  const [steady, remote] = await Promise.all([start(unruly("http", folder)), start(unruly("http", folder))]);
  t.after(() => Promise.all([steady.stop(), remote.stop()]));
  const impatient = { call_timeout: "1s" };
  // Each version replaces a healthy app's process, and another's connection.
  const version = (number: number): Config =>
    configOf({
      steady: { ...unruly("stdio", folder), env: { VERSION: `${number}` } },
      "steady-http": { url: steady.url, headers: { "X-Version": `${number}` } },
      first: { ...unruly("stdio", folder), ...impatient },
      second: { ...unruly("stdio", folder), ...impatient },
      remote: { url: remote.url, ...impatient },
    });
  const gateway = await serve(version(0), "--as", "tester");
  t.after(() => gateway.stop());

  const load = new Load(gateway.url);
  const memory: number[] = [];
  const files: number[] = [];
  const end = Date.now() + SECONDS * 1000;
  async function repeat(pauseMs: number, step: (round: number) => unknown): Promise<void> {
    for (let round = 0; Date.now() < end; round++) await Promise.all([step(round), sleep(pauseMs)]);
  }
  const callers = [...HEALTHY, ...VICTIMS].flatMap((app) => Array<string>(CALLERS_PER_APP).fill(app));
  await Promise.all([
    ...callers.map((app) => repeat(20, () => load.call(app))),
    ...VICTIMS.map((app) =>
      repeat(0, async (round) => {
        // Each fault comes once before any comes again, so that a short run meets many kinds.
        const place = (fault: Fault): number => random(`${app} ${Math.floor(round / FAULTS.length)} ${fault}`);
        await load.call(app, FAULTS.toSorted((a, b) => place(a) - place(b))[round % FAULTS.length]);
        await sleep(1000 * random(`${app} ${round}`));
      }),
    ),
    repeat(EDIT_EVERY_MS, (round) => writeConfig(version(round), gateway.config)),
    repeat(500, async () => {
      const { result } = await post<{ tools: { name: string }[] }>(gateway.url, REVISIONS[0], "tools/list");
      for (const app of HEALTHY) assert.ok(result?.tools.some((tool) => tool.name === `${app}_work`));
      memory.push(residentMiB(gateway.pid));
      files.push(openFiles(gateway.pid));
    }),
  ]);

  await t.test("healthy apps answer every call", () => {
    assert.deepEqual(load.healthyFailures, []);
    for (const app of HEALTHY) assert.ok(load.succeeded.some((id) => id.startsWith(`${app} `)));
  });

  await t.test("the edits were taken", async () => {
    const { stdout } = await run(gateway.config, "audit", "--action", "config.load", "--json");
    assert.ok(stdout.split("config.load").length > 2, stdout);
  });

  await t.test("the others recover", async () => {
    for (const app of VICTIMS) await until(`${app} answers`, () => load.call(app));
  });

  await t.test("no call runs twice, and none runs that was said not to", () => {
    const calls = lines(folder, "calls");
    const runs = Map.groupBy(calls, (id) => id);
    assert.deepEqual(
      calls.filter((id) => runs.get(id)!.length > 1),
      [],
    );
    assert.deepEqual(
      load.succeeded.filter((id) => !runs.has(id)),
      [],
    );
    assert.deepEqual(
      load.refused.filter((id) => runs.has(id)),
      [],
    );
    const faults = calls.filter((id) => !id.includes(" plain "));
    assert.ok(faults.length >= VICTIMS.length);
    t.diagnostic(`${calls.length} calls ran, ${faults.length} of them with a fault`);
  });

  await t.test("memory and open files stay flat", () => {
    for (const [what, samples, slack] of [
      ["MiB", memory, 24],
      ["open files", files, 32],
    ] as const) {
      const quarter = samples.length >> 2;
      const [early, late] = [median(samples.slice(quarter, 2 * quarter)), median(samples.slice(-quarter))];
      const report = `${early.toFixed()} ${what} in the second quarter, ${late.toFixed()} in the last`;
      assert.ok(late <= early + slack, report);
      t.diagnostic(report);
    }
  });

  await t.test("no process is left behind", async () => {
    const started = lines(folder, "pids").map(Number);
    // Each of the three apps on stdio has one server, and each server one child.
    await until("replaced servers have ended", () => started.filter(isRunning).length === 6);
    const processes = [...started, ...descendants(gateway.pid)];
    assert.equal(await gateway.stop(), 0);
    await until("every process has ended", () => !processes.some(isRunning));
    t.diagnostic(`${started.length / 2} servers were started`);
  });
});

test("a hung server and its child end even when the gateway is killed", async (t) => {
  const folder = scratch();
  const gateway = await serve(configOf({ first: unruly("stdio", folder) }), "--as", "tester");
  t.after(() => gateway.stop());
  const load = new Load(gateway.url);
  assert.ok(await load.call("first"));
  const hung = assert.rejects(load.call("first", "hang"));
  await until("the server hangs", () => lines(folder, "calls").length === 2);

  const processes = descendants(gateway.pid);
  await gateway.stop("SIGKILL");
  await hung;
  await until("every process has ended", () => !processes.some(isRunning));
});
