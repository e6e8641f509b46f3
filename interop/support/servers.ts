/** Starts the binary, the examples and other HTTP servers, each on a free loopback port. */

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "smol-toml";
import { built, peer, scratch } from "./files.ts";
import { PATIENCE_MS, until } from "./wait.ts";

const KEPT_LOG = 1 << 16;

type Table = Record<string, unknown>;

/** The tables of a config file. */
export type Config = Table & { server?: Table; limits?: Table };

export interface Command {
  command: string;
  args: string[];
}

/** One server of a client's list. */
export interface ListedServer extends Command {
  env?: Record<string, string>;
  cwd?: string;
}

export interface Server {
  /** The MCP endpoint. */
  url: string;
  pid: number;
  /** The end of its standard error. */
  log(): string;
  /** Signals it, waits for its end, and gives its exit status. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Writes a config, by default into a folder of its own, with waits that a loaded machine cannot exceed. */
export function writeConfig(config: Config, path = join(scratch(), "mullion.toml")): string {
  const patience = `${PATIENCE_MS / 1000}s`;
  const server = { listen: "127.0.0.1:0", first_list_wait: patience, ...config.server };
  writeFileSync(path, stringify({ ...config, server, limits: { start_timeout: patience, ...config.limits } }));
  return path;
}

/** The command line of one of the binary's commands. */
export function mullion(configPath: string, ...args: string[]): Command {
  return { command: built("mullion"), args: [...args, "-c", configPath] };
}

/** Runs one of the binary's commands to its end. */
export function run(configPath: string, ...line: string[]): Promise<{ status: number; stdout: string; stderr: string }> {
  const { command, args } = mullion(configPath, ...line);
  return new Promise((resolve) => execFile(command, args, (error, stdout, stderr) => resolve({ status: error ? Number(error.code ?? -1) : 0, stdout, stderr })));
}

/** `mullion stdio --servers`, with a data folder of its own. */
export function serveList(mcpServers: Record<string, ListedServer>, ...args: string[]): ListedServer {
  const list = join(scratch(), "servers.json");
  writeFileSync(list, JSON.stringify({ mcpServers }));
  return { command: built("mullion"), args: ["stdio", "--servers", list, ...args], env: { MULLION_DATA_DIR: scratch() } };
}

/** The command line of one of the TypeScript programs in peers/. */
export function script(name: string, ...args: string[]): Command {
  return { command: process.execPath, args: ["--no-warnings", peer(name), ...args] };
}

/** Runs `mullion serve`, and waits until every app has started or failed. */
export async function serve(config: Config, ...args: string[]): Promise<Server & { config: string }> {
  const path = writeConfig(config);
  const server = await start(mullion(path, "serve", ...args));
  await until("the gateway is ready", async () => (await fetch(new URL("/readyz", server.url))).ok);
  return { ...server, config: path };
}

export function serveExample(name: string): Promise<Server> {
  return start({ command: built(`examples/${name}`), args: ["0"] });
}

/** Runs a server that writes its endpoint's URL to standard error. It ends with the test file at the latest. */
export async function start({ command, args }: Command): Promise<Server> {
  const child = spawn(command, args, { stdio: ["ignore", "ignore", "pipe"] });
  await once(child, "spawn");
  const exit = once(child, "exit");
  const kill = (): boolean => child.kill("SIGKILL");
  process.once("exit", kill);
  child.once("exit", () => process.off("exit", kill));

  let log = "";
  let url: string | undefined;
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    log += text;
    url ??= /Serving MCP at (\S+\/mcp)/.exec(log)?.[1];
    log = log.slice(-KEPT_LOG);
  });
  return {
    url: await until(`${command} listens`, () => {
      assert.equal(child.exitCode ?? child.signalCode, null, `${command} ended:\n${log}`);
      return url;
    }),
    pid: child.pid!,
    log: () => log,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      const [status] = await exit;
      return status;
    },
  };
}
