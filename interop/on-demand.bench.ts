/** The first list of ten real servers, with and without kept lists. Run it with `interop/run on-demand.bench.ts`. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { built, scratch } from "./support/files.ts";
import { descendants, residentMiB } from "./support/processes.ts";
import { until } from "./support/wait.ts";

const ROUNDS = 3;
/** The four servers that no test needs. */
const FROM_NPM = ["@modelcontextprotocol/server-sequential-thinking@2026.8.31", "@modelcontextprotocol/server-github@2025.4.8"];
const FROM_PYPI = ["mcp-server-fetch==2025.4.7", "mcp-server-sqlite==2025.4.25", "mcp<2"];

const extra = join(import.meta.dirname, ".bench-servers");
if (!existsSync(join(extra, "bin/mcp-server-sqlite"))) {
  execFileSync("python3", ["-m", "venv", extra]);
  execFileSync("npm", ["install", "--prefix", extra, "--no-audit", "--no-fund", ...FROM_NPM]);
  execFileSync(join(extra, "bin/pip"), ["install", "--quiet", ...FROM_PYPI]);
}

const folder = scratch();
execFileSync("git", ["init", "--quiet", folder]);
const mcpServers = {
  browser: { command: "playwright-mcp", args: ["--headless", "--isolated"] },
  everything: { command: "mcp-server-everything" },
  fetch: { command: join(extra, "bin/mcp-server-fetch") },
  files: { command: "mcp-server-filesystem", args: [folder] },
  git: { command: "mcp-server-git", args: ["--repository", folder] },
  github: { command: join(extra, "node_modules/.bin/mcp-server-github") },
  memory: { command: "mcp-server-memory" },
  sqlite: { command: join(extra, "bin/mcp-server-sqlite"), args: ["--db-path", join(folder, "bench.db")] },
  thinking: { command: join(extra, "node_modules/.bin/mcp-server-sequential-thinking") },
  time: { command: "mcp-server-time", args: ["--local-timezone", "UTC"] },
};
const list = join(scratch(), "servers.json");
writeFileSync(list, JSON.stringify({ mcpServers }));

interface Measurement {
  milliseconds: number;
  cpuMilliseconds: number;
  mebibytes: number;
  children: number;
  tools: number;
}

/** User and kernel time, which Linux counts in hundredths of a second. */
function cpuMilliseconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1)!.split(" ");
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

/** From the start of `mullion stdio` until a list that has every server's tools. */
async function measure(dataFolder: string): Promise<Measurement> {
  const env = { PATH: process.env.PATH!, HOME: folder, MULLION_DATA_DIR: dataFolder };
  const transport = new StdioClientTransport({ command: built("mullion"), args: ["stdio", "--servers", list], env, cwd: folder, stderr: "ignore" });
  const client = new Client({ name: "bench", version: "1" });
  const began = performance.now();
  await client.connect(transport);
  const tools = await until("every server has listed", async () => {
    const names = (await client.listTools()).tools.map((tool) => tool.name);
    return Object.keys(mcpServers).every((slug) => names.some((name) => name.startsWith(`${slug}_`))) && names.length;
  });
  const milliseconds = performance.now() - began;
  const pids = [transport.pid!, ...descendants(transport.pid!)];
  const total = (of: (pid: number) => number): number => pids.reduce((sum, pid) => sum + (of(pid) || 0), 0);
  const measurement = { milliseconds, cpuMilliseconds: total(cpuMilliseconds), mebibytes: total(residentMiB), children: pids.length - 1, tools };
  await client.close();
  return measurement;
}

function medians(all: Measurement[]): Measurement {
  const median = (key: keyof Measurement): number => Math.round(all.map((one) => one[key]).toSorted((a, b) => a - b)[all.length >> 1]);
  return { milliseconds: median("milliseconds"), cpuMilliseconds: median("cpuMilliseconds"), mebibytes: median("mebibytes"), children: median("children"), tools: median("tools") };
}

const [first, second]: Measurement[][] = [[], []];
for (let round = 0; round < ROUNDS; round++) {
  const dataFolder = scratch();
  first.push(await measure(dataFolder));
  second.push(await measure(dataFolder));
}
assert.ok(second.every((one) => one.children === 0), "a kept list needs no child");
console.table({ "first start": medians(first), "second start": medians(second) });
console.log(`The second takes ${(medians(second).milliseconds / medians(first).milliseconds).toFixed(3)} of the time.`);
