/** How long a revoked key goes on working on any of three replicas. Run it with `interop/run replicas.bench.ts`. */

import { call, type Client, REPLICAS, startReplica } from "./replicas-cluster.ts";
import { startPostgres } from "./replicas-postgres.ts";
import { connectV2 } from "./support/clients.ts";
import { until } from "./support/wait.ts";

const ROUNDS = 500;

const postgres = await startPostgres();
const config = { server: { admins: ["admin"] }, users: { admin: { key: "admin" } } };
const replicas = await Promise.all(Array.from({ length: REPLICAS }, () => startReplica(config, postgres.port)));
const admins = await Promise.all(replicas.map(({ server }) => connectV2({ url: server.url, key: "admin" })));

/** A request with no body is refused in any case: with 401 if its key is not known. */
async function accepts(url: string, key: string): Promise<boolean> {
  const response = await fetch(url, { method: "POST", headers: { Authorization: `Bearer ${key}` } });
  await response.arrayBuffer();
  return response.status !== 401;
}

/** Milliseconds until the last replica's refusal has arrived: from the request, and from its acknowledgement. */
async function revoke(admin: Client): Promise<[number, number]> {
  const minted: { key: string; key_id: string } = JSON.parse(await call(admin, "mullion_admin_create_key", { user: "guest" }));
  for (const { server } of replicas) await until("the key works", () => accepts(server.url, minted.key));
  const asked = performance.now();
  await call(admin, "mullion_admin_revoke_key", { key_id: minted.key_id });
  const acknowledged = performance.now();
  const refusals = replicas.map(async ({ server }) => {
    while (await accepts(server.url, minted.key));
  });
  await Promise.all(refusals);
  const refused = performance.now();
  return [refused - asked, refused - acknowledged];
}

function percentiles(times: number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const at = (share: number): string => sorted[Math.ceil(share * sorted.length) - 1].toFixed(1);
  return `median ${at(0.5)} ms, 99th percentile ${at(0.99)} ms, most ${at(1)} ms`;
}

const rounds: [number, number][] = [];
for (let round = 0; round < ROUNDS; round++) rounds.push(await revoke(admins[round % REPLICAS]));
console.log(`${ROUNDS} revocations, until all ${REPLICAS} replicas refuse the key`);
console.log(`from the request:         ${percentiles(rounds.map(([whole]) => whole))}`);
console.log(`from its acknowledgement: ${percentiles(rounds.map(([, spread]) => spread))}`);
await Promise.all(replicas.map(({ server }) => server.stop()));
