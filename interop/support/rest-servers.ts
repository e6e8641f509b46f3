/** Starts real REST servers on loopback. Each ends with the test file. */

import assert from "node:assert/strict";
import { execFileSync, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { chownSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "../replicas-postgres.ts";
import { peer, scratch } from "./files.ts";
import { until } from "./wait.ts";

const NOBODY = 65534;

/** Runs a server, waits until it answers on `port`, and gives its origin. */
async function run(command: string, args: string[], port: number, options: SpawnOptions = {}): Promise<string> {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  await once(child, "spawn");
  process.prependOnceListener("exit", () => child.kill("SIGKILL"));
  let log = "";
  for (const output of [child.stdout, child.stderr]) output?.on("data", (text) => (log = (log + text).slice(-4096)));
  const origin = `http://127.0.0.1:${port}`;
  await until(`${command} answers`, () => {
    assert.equal(child.exitCode, null, log);
    return fetch(origin).catch(() => null);
  });
  return origin;
}

export async function fastApi(): Promise<string> {
  const port = await freePort();
  return run("python3", [peer("rest_api.py"), `${port}`], port);
}

export async function alertmanager(): Promise<string> {
  const [port, folder] = [await freePort(), scratch()];
  writeFileSync(join(folder, "config.yml"), "route: { receiver: nobody }\nreceivers: [{ name: nobody }]\n");
  const args = ["--config.file=config.yml", "--storage.path=.", "--cluster.listen-address="];
  return run("prometheus-alertmanager", [...args, `--web.listen-address=127.0.0.1:${port}`], port, { cwd: folder });
}

/** Gitea with an account for each of `users`, and their tokens. */
export async function gitea(users: string[], password: string = crypto.randomUUID()): Promise<{ origin: string; tokens: Record<string, string> }> {
  const [port, home] = [await freePort(), mkdtempSync(join(tmpdir(), "mullion-gitea-"))];
  process.once("exit", () => rmSync(home, { recursive: true, force: true }));
  const config = join(home, "app.ini");
  writeFileSync(
    config,
    `[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = ${port}\nROOT_URL = http://127.0.0.1:${port}/\n` +
      "DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n" +
      "[cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error\n",
  );
  // Gitea does not run as root.
  const account = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  if (account.uid) for (const path of [home, config]) chownSync(path, NOBODY, NOBODY);
  const options = { ...account, cwd: home, env: { PATH: process.env.PATH, HOME: home, GITEA_WORK_DIR: home } };
  const command = (...args: string[]): string => execFileSync("gitea", [...args, "-c", config], options).toString();

  command("migrate");
  const tokens: Record<string, string> = {};
  for (const user of users) {
    const details = ["--email", `${user}@example.com`, "--password", password, "--must-change-password=false"];
    command("admin", "user", "create", "--username", user, ...details);
    const made = command("admin", "user", "generate-access-token", "--username", user, "--scopes", "all", "--raw");
    tokens[user] = made.trim();
  }
  return { origin: await run("gitea", ["web", "-c", config], port, options), tokens };
}
