/** Replicas on PostgreSQL behind a proxy, while a replica or the database fails under load. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { call, type Client, type Replica, REPLICAS, startProxy, startReplica, succeeds } from "./replicas-cluster.ts";
import { lineTo, startPostgres } from "./replicas-postgres.ts";
import { connectV1, connectV2 } from "./support/clients.ts";
import { until } from "./support/wait.ts";

const LEASE_MS = 5000;
const FORM = { action: "accept", content: { name: "support-bot" } } as const;
const MEMBERSHIP = { group: "guests", who: "guest" };

const config = {
  server: { admins: ["admin"], lease: `${LEASE_MS}ms` },
  users: { admin: { key: "admin" }, member: { key: "member" }, guest: { key: "guest" } },
  groups: { members: ["member"], guests: [] },
  apps: { every: { command: "mcp-server-everything", args: ["stdio"], bind: { "*": ["members", "guests"] } } },
  allow: [{ who: "member", operations: ["read", "write", "scan"], tree: "ledger" }],
};

const postgres = await startPostgres();
const lines = await Promise.all(Array.from({ length: REPLICAS }, () => lineTo(postgres.port)));
// At once, so that they also race to make the tables.
const replicas = await Promise.all(lines.map((line) => startReplica(config, line.port)));
const url = await startProxy(replicas);

const direct = (replica: Replica, key: string): Promise<Client> => connectV2({ url: replica.server.url, key });
const bothEras = (key: string): Promise<Client[]> => Promise.all([connectV1({ url, key }), connectV2({ url, key })]);
const echo = (client: Client): Promise<string> => call(client, "every_echo", { message: "hello" });
const isReady = async ({ server }: Replica): Promise<boolean> => (await fetch(new URL("/readyz", server.url))).ok;

/** A statement that was under way when its connection died is given up only after 30 seconds. */
async function recovered(what: string, probe: () => boolean | Promise<boolean>): Promise<void> {
  const wait = (): Promise<boolean> => until(what, probe);
  await wait().catch(wait).catch(wait);
}

/** Writes and a guest's calls, in both eras, through the proxy. A refusal or failure is no fault here. */
class Load {
  readonly prefix = `${randomUUID()}/`;
  readonly acknowledged: string[] = [];
  /** When the guest sent the last call that ran. */
  lastAllowed = 0;
  lastTried = 0;
  #clients: Client[] = [];
  #loops: Promise<void>[] = [];
  #isOver = false;

  static async start(): Promise<Load> {
    const load = new Load();
    await call(await direct(replicas[0], "admin"), "mullion_admin_add_member", MEMBERSHIP);
    for (const writer of await bothEras("member")) load.#repeat(writer, () => load.#write(writer));
    // One is sure to reach the replica that is cut off, whatever the proxy does.
    const guests = [...(await bothEras("guest")), await direct(replicas[2], "guest")];
    for (const guest of guests) load.#repeat(guest, () => load.#visit(guest));
    await until("the guest's calls run", () => load.lastAllowed > 0);
    await load.progress();
    return load;
  }

  #repeat(client: Client, step: () => Promise<void>): void {
    const loop = async (): Promise<void> => {
      while (!this.#isOver) await succeeds(step()).then(() => sleep(20));
    };
    this.#clients.push(client);
    this.#loops.push(loop());
  }

  async #write(client: Client): Promise<void> {
    const key = this.prefix + randomUUID();
    await call(client, "mullion_data_put", { tree: "ledger", key, value: key });
    this.acknowledged.push(key);
  }

  async #visit(client: Client): Promise<void> {
    const sent = (this.lastTried = performance.now());
    await echo(client);
    this.lastAllowed = Math.max(this.lastAllowed, sent);
  }

  async progress(): Promise<void> {
    const goal = this.acknowledged.length + 30;
    await recovered("more writes are acknowledged", () => this.acknowledged.length >= goal);
  }

  /** Takes the guest's role away, and gives the time by which that was acknowledged. */
  async revoke(): Promise<number> {
    await call(await direct(replicas[0], "admin"), "mullion_admin_remove_member", MEMBERSHIP);
    return performance.now();
  }

  /** Waits until every replica serves again, stops, and checks what was promised. */
  async verify(revoked: number): Promise<void> {
    for (const replica of replicas) await recovered("a replica is ready again", () => isReady(replica));
    await recovered("the guest has tried past the lease", () => this.lastTried > revoked + LEASE_MS + 1000);
    await this.progress();
    this.#isOver = true;
    await Promise.all(this.#clients.map((client) => client.close()));
    await Promise.all(this.#loops);

    assert.ok(this.lastAllowed < revoked + LEASE_MS, `a call ran ${this.lastAllowed - revoked} ms after the revocation`);
    for (const replica of replicas) {
      const member = await direct(replica, "member");
      const stored = await this.#stored(member);
      assert.deepEqual(this.acknowledged.filter((key) => !stored.has(key)), []);
      await echo(member);
      await assert.rejects(echo(await direct(replica, "guest")), /Unknown tool/);
    }
  }

  async #stored(client: Client): Promise<Set<string>> {
    const keys: string[] = [];
    for (let more = true; more; ) {
      const scan = { tree: "ledger", prefix: this.prefix, after: keys.at(-1) };
      const page: { entries: { key: string }[]; more: boolean } = JSON.parse(await call(client, "mullion_data_scan", scan));
      keys.push(...page.entries.map(({ key }) => key));
      more = page.more;
    }
    return new Set(keys);
  }
}

test("the proxy takes the replicas in turn, and does not expose their metrics", async () => {
  const reached = new Set();
  for (const _ of replicas) {
    const response = await fetch(new URL("/metrics", url));
    assert.equal(response.status, 403);
    reached.add(response.headers.get("x-replica"));
  }
  assert.equal(reached.size, REPLICAS);
});

test("clients of both eras list, call and answer questions, whichever replica each request reaches", async () => {
  const target = { url, key: "member" };
  const handshake = await connectV1(target, { elicitation: {} });
  handshake.setRequestHandler(ElicitRequestSchema, () => FORM);
  const stateless = await connectV2(target, { capabilities: { elicitation: {} } });
  stateless.setRequestHandler("elicitation/create", () => FORM);
  for (const client of [handshake, stateless]) {
    for (let round = 0; round < 2 * REPLICAS; round++) {
      assert.match(await call(client, "every_trigger-elicitation-request"), /Name: support-bot/);
      assert.ok((await client.listTools()).tools.some(({ name }) => name === "every_echo"));
      assert.match(await echo(client), /hello/);
    }
    await client.close();
  }
});

test("a killed replica loses nothing, and its sessions go on elsewhere", async () => {
  const born = await connectV1({ url: replicas[1].server.url, key: "member" });
  const load = await Load.start();
  await replicas[1].server.stop("SIGKILL");
  const revoked = await load.revoke();
  await load.progress();

  const moved = new ClientV1({ name: "interop", version: "1" });
  const resumed = { sessionId: born.transport?.sessionId, requestInit: { headers: { Authorization: "Bearer member" } } };
  await moved.connect(new StreamableHTTPClientTransport(new URL(url), resumed));
  for (const _ of replicas) assert.match(await echo(moved), /hello/);
  await Promise.all([moved, born].map((client) => client.close()));

  await replicas[1].restart();
  await load.verify(revoked);
});

test("a crash of PostgreSQL loses nothing, and the replicas wait for it", async () => {
  const load = await Load.start();
  const member = await direct(replicas[0], "member");
  const revoked = await load.revoke();
  await postgres.crash();
  for (const replica of replicas) await until("a replica is unready", async () => !(await isReady(replica)));
  await assert.rejects(echo(member), /cannot confirm/);
  assert.match(await (await fetch(new URL("/metrics", replicas[0].server.url))).text(), /^mullion_ready 0$/m);
  await postgres.start();
  await load.verify(revoked);
});

test("a replica that is cut off stops allowing a revoked call within the lease, and catches up", async () => {
  const load = await Load.start();
  const member = await direct(replicas[2], "member");
  lines[2].cut();
  const revoked = await load.revoke();
  await until("the guest has tried past the lease", () => load.lastTried > revoked + LEASE_MS + 1000);
  assert.deepEqual(await Promise.all(replicas.map(isReady)), [true, true, false]);
  await assert.rejects(echo(member), /cannot confirm/);
  lines[2].mend();
  await load.verify(revoked);
});

test("a replica stops on a signal, even while it is cut off", async () => {
  await echo(await direct(replicas[2], "member"));
  lines[2].cut();
  await echo(await direct(replicas[2], "member"));
  assert.deepEqual(await Promise.all(replicas.map(({ server }) => server.stop())), [0, 0, 0]);
});
