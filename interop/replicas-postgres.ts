/** A PostgreSQL cluster of the test's own, on loopback, and a line to it that can be cut. */

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import { globSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

export const PASSWORD = "planted-database-password";

const IS_ROOT = process.getuid?.() === 0;

/** For a server that must be told its port before it starts. */
export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

export const storeAt = (port: number): string => `postgres://postgres:${PASSWORD}@127.0.0.1:${port}/postgres`;

/** PostgreSQL refuses to run as root. */
function commandLine(program: string, args: string[]): [string, string[]] {
  const [path] = globSync(`/usr/lib/postgresql/*/bin/${program}`);
  assert.ok(path, "Debian's package postgresql is not installed");
  return IS_ROOT ? ["runuser", ["-u", "postgres", "--", path, ...args]] : [path, args];
}

async function run(program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(...commandLine(program, args), { cwd: "/", maxBuffer: 1 << 28 });
  return stdout;
}

export interface Postgres {
  port: number;
  start(): Promise<void>;
  /** Ends it with no checkpoint, so that the next start must recover. */
  crash(): Promise<void>;
  dump(): Promise<string>;
  sql(statement: string): Promise<string>;
  /** Of the process whose children serve the connections. */
  pid(): number;
}

/** It ends with the test file. */
export async function startPostgres(): Promise<Postgres> {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "mullion-postgres-")), await freePort()];
  const data = join(folder, "data");
  const crash = ["stop", "-D", data, "-m", "immediate"];
  writeFileSync(join(folder, "password"), PASSWORD);
  if (IS_ROOT) execFileSync("chown", ["-R", "postgres", folder]);
  let isRunning = false;
  process.once("exit", () => {
    if (isRunning) execFileSync(...commandLine("pg_ctl", crash), { cwd: "/" });
    rmSync(folder, { recursive: true });
  });

  await run("initdb", data, "-U", "postgres", "-A", "scram-sha-256", `--pwfile=${folder}/password`, "--no-sync");
  const postgres: Postgres = {
    port,
    async start() {
      const options = `-h 127.0.0.1 -p ${port} -c unix_socket_directories=`;
      await run("pg_ctl", "start", "-D", data, "-l", join(folder, "log"), "-o", options);
      isRunning = true;
    },
    async crash() {
      await run("pg_ctl", ...crash);
      isRunning = false;
    },
    dump: () => run("pg_dump", storeAt(port)),
    pid: () => parseInt(readFileSync(join(data, "postmaster.pid"), "utf8")),
    sql: (statement) => run("psql", storeAt(port), "-c", statement),
  };
  await postgres.start();
  return postgres;
}

export interface Line {
  port: number;
  /** From now on nothing gets through, and neither end is told. */
  cut(): void;
  /** New connections work again. The old ones stay silent for ever, as after a firewall has forgotten them. */
  mend(): void;
}

export async function lineTo(target: number): Promise<Line> {
  const open = new Set<Socket>();
  let isCut = false;
  const server = createServer({ noDelay: true }, (near) => {
    near.on("error", () => near.destroy());
    if (isCut) return;
    const far = connect({ port: target, host: "127.0.0.1", noDelay: true }).on("error", () => far.destroy());
    for (const [from, to] of [[near, far], [far, near]]) {
      open.add(from);
      from.pipe(to);
      from.on("close", () => open.delete(from) && to.destroy());
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    cut() {
      isCut = true;
      for (const socket of open) socket.unpipe();
      open.clear();
    },
    mend: () => void (isCut = false),
  };
}
