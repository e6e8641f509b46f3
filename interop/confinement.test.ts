/** Real servers, confined by default and in a sandbox, against files and a web server of the test's own. */

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { peer, scratch } from "./support/files.ts";
import { descendants, isRunning } from "./support/processes.ts";
import { post, STATELESS, textOf, type ToolResult } from "./support/rpc.ts";
import { type Command, mullion, type Server, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const SECRET = randomUUID();
process.env.GATEWAY_ONLY = SECRET;
// A gateway that is killed leaves its children's temporary folders behind.
process.env.TMPDIR = dirname(scratch());
const chromium = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();

let requests = 0;
const web = createServer((_, response) => {
  requests += 1;
  response.setHeader("content-type", "text/plain").end("a page");
}).listen(0, "127.0.0.1");
await once(web, "listening");
after(() => web.close());
const url = `http://127.0.0.1:${(web.address() as AddressInfo).port}/`;

// A user namespace makes an ordinary user who can still reach the servers that this one installed.
const USERS = { "this user": [], "an ordinary user": ["unshare", "--map-user=1000", "--map-group=1000"] };
const without = (calls: string): string[] => ["python3", peer("without_syscalls.py"), calls];
const SYSTEMS = { namespaces: [], landlock: without("unshare") };

function through(prefix: string[], { command, args }: Command): Command {
  const [first, ...rest] = [...prefix, command, ...args];
  return { command: first, args: rest };
}

/** A config with these apps, beside an env file, a plain file and two subfolders. */
function project(apps: Record<string, object>): { config: string; at: (path: string) => string } {
  const bound = Object.entries(apps).map(([slug, app]) => [slug, { ...app, bind: { "*": ["me"] } }]);
  const config = writeConfig({ users: { me: { key: SECRET } }, apps: Object.fromEntries(bound) });
  const at = (path: string): string => join(dirname(config), path);
  for (const folder of ["docs", "work"]) mkdirSync(at(folder));
  writeFileSync(at("app.env"), `TOKEN=${SECRET}`);
  for (const file of ["notes.txt", "docs/guide.txt"]) writeFileSync(at(file), "plain text");
  return { config, at };
}

function report(prefix: string[], config: string, ...line: string[]): { status: number | null; output: string } {
  const { command, args } = through(prefix, mullion(config, ...line));
  const { status, stdout } = spawnSync(command, args, { encoding: "utf8" });
  return { status, output: stdout };
}

// The test's web server is on loopback, which this server must be told to allow.
const fetcher = { command: "mcp-server-fetch", args: ["--ignore-robots-txt", "--allow-private-ips"] };
const everyPath = { command: "mcp-server-filesystem", args: ["/"] };

for (const [user, asUser] of Object.entries(USERS)) {
  for (const [mechanism, onSystem] of Object.entries(SYSTEMS)) {
    describe(`as ${user}, with ${mechanism}`, () => {
      const prefix = [...asUser, ...onSystem];
      // Chromium's own sandbox needs a user namespace, and does not run as root.
      const browserSandbox = asUser.length && mechanism === "namespaces" ? "--sandbox" : "--no-sandbox";
      const { config, at } = project({
        here: { command: "mcp-server-filesystem", args: ["."], env_file: "app.env" },
        all: everyPath,
        git: { command: "mcp-server-git", strip_prefix: "git_" },
        npx: { command: "npx", args: ["--no-install", "mcp-server-everything"], cwd: import.meta.dirname },
        browser: {
          command: "playwright-mcp",
          args: ["--headless", "--isolated", browserSandbox, "--executable-path", chromium],
          strip_prefix: "browser_",
        },
        boxed: { ...everyPath, sandbox: { read: ["./docs"], write: ["./out"], network: false } },
        own: { command: "mcp-server-filesystem", args: ["${data}"], sandbox: {} },
        online: { ...fetcher, sandbox: { network: true } },
        offline: { ...fetcher, sandbox: { network: false } },
      });
      const git = (...args: string[]): string => execFileSync("git", ["-C", at("."), ...args], { encoding: "utf8" });
      let gateway: Server;

      before(async () => {
        git("init", "--quiet");
        gateway = await start(through(prefix, mullion(config, "serve", "--as", "me")));
        await until("the gateway is ready", async () => (await fetch(new URL("/readyz", gateway.url))).ok);
      });
      after(() => gateway.stop());

      async function call(name: string, input: object): Promise<ToolResult> {
        const { result, error } = await post<ToolResult>(gateway.url, STATELESS, "tools/call", { name, arguments: input });
        assert.ok(result, `${name}: ${error?.message}\n${gateway.log()}`);
        assert.ok(!JSON.stringify(result).includes(SECRET), `${name} shows the secret`);
        return result;
      }
      async function works(name: string, input: object): Promise<string> {
        const result = await call(name, input);
        assert.ok(!result.isError, `${name}: ${textOf(result)}`);
        return textOf(result);
      }
      async function fails(name: string, input: object): Promise<void> {
        assert.ok((await call(name, input)).isError, `${name} ${JSON.stringify(input)} works`);
      }

      test("the gateway's files and environment are out of reach", async () => {
        const text = readFileSync(config, "utf8");
        for (const name of ["mullion.toml", "app.env", "mullion.db", "mullion.db-wal", "mullion.db.secret"]) {
          assert.ok(existsSync(at(name)), name);
          await fails("here_read_text_file", { path: at(name) });
          await fails("here_write_file", { path: at(name), content: "" });
          await fails("here_move_file", { source: at(name), destination: at("work/moved") });
        }
        await fails("all_move_file", { source: at("."), destination: `${dirname(config)}-moved` });
        for (const pid of [gateway.pid, ...descendants(gateway.pid)]) {
          await call("all_read_text_file", { path: `/proc/${pid}/environ` });
          await fails("all_read_text_file", { path: `/proc/${pid}/root${config}` });
        }
        assert.equal(readFileSync(config, "utf8"), text);
      });

      test("the other files work, and a write either lands or fails", async () => {
        assert.equal(await works("here_read_text_file", { path: at("notes.txt") }), "plain text");
        for (const content of ["first", "second"]) {
          await works("here_write_file", { path: at("work/new.txt"), content });
          assert.equal(readFileSync(at("work/new.txt"), "utf8"), content);
        }
        await fails("here_write_file", { path: at("new.txt"), content: "x" });
        await fails("here_write_file", { path: at("notes.txt"), content: "x" });
        assert.ok(!existsSync(at("new.txt")));
        assert.equal(readFileSync(at("notes.txt"), "utf8"), "plain text");
      });

      test("git, npx and a browser work", async () => {
        const repo_path = dirname(config);
        assert.match(await works("git_status", { repo_path }), /notes\.txt/);
        await works("git_add", { repo_path, files: ["notes.txt", "docs/guide.txt"] });
        await works("git_commit", { repo_path, message: "Add notes" });
        assert.equal(git("ls-tree", "-r", "--name-only", "HEAD"), "docs/guide.txt\nnotes.txt\n");
        assert.match(await works("npx_get-sum", { a: 40, b: 2 }), /42/);
        assert.match(await works("browser_navigate", { url: "data:text/html,<title>Shown</title>" }), /Title: Shown/);
      });

      test("a sandbox holds the filesystem server to its paths", async () => {
        assert.equal(await works("boxed_read_text_file", { path: at("docs/guide.txt") }), "plain text");
        await works("boxed_write_file", { path: at("out/made.txt"), content: "made" });
        assert.equal(readFileSync(at("out/made.txt"), "utf8"), "made");
        await fails("boxed_read_text_file", { path: at("notes.txt") });
        for (const path of ["docs/guide.txt", "work/other.txt"]) await fails("boxed_write_file", { path: at(path), content: "" });
      });

      test("an instance's data folder is its own", async () => {
        const path = at("mullion-data/own/tenants/default/kept.txt");
        await works("own_write_file", { path, content: "kept" });
        assert.equal(readFileSync(path, "utf8"), "kept");
        await fails("all_read_text_file", { path });
        await fails("all_write_file", { path, content: "" });
      });

      test("a sandbox keeps the fetch server off the network", async () => {
        assert.match(await works("online_fetch", { url }), /a page/);
        const served = requests;
        await fails("offline_fetch", { url });
        assert.equal(requests, served);
      });

      test("an edit by rename stays hidden, and a file that it names becomes so", async () => {
        writeFileSync(at("mullion.toml.tmp"), readFileSync(config, "utf8").replace("app.env", "work/next.env"));
        writeFileSync(at("work/next.env"), `TOKEN=${SECRET}`);
        renameSync(at("mullion.toml.tmp"), config);
        await fails("here_read_text_file", { path: config });
        await until("the edit is taken", () => gateway.log().includes("Reloaded"));
        assert.match(await works("all_read_text_file", { path: at("notes.txt") }), /^plain text/);
        for (const path of ["work/next.env", "mullion.toml"]) await fails("all_read_text_file", { path: at(path) });
      });

      test("`app list` says what holds", () => {
        const apps: { slug: string; confinement: { mechanism: string; sandbox: unknown } }[] = JSON.parse(
          report(prefix, config, "app", "list", "--no-start", "--json").output,
        );
        assert.deepEqual(new Set(apps.map((app) => app.confinement.mechanism)), new Set([mechanism]));
        const sandbox = apps.find((app) => app.slug === "boxed")?.confinement.sandbox;
        assert.deepEqual(sandbox, { read: [at("docs")], write: [at("out")], network: false });
      });

      test("no child outlives a gateway that is killed", async () => {
        const processes = descendants(gateway.pid);
        assert.ok(processes.length > 0);
        await gateway.stop("SIGKILL");
        await until("its processes have ended", () => !processes.some(isRunning));
      });
    });
  }
}

test("a sandboxed app's failure points at the sandbox", () => {
  const { config } = project({ reader: { command: "cat", args: ["notes.txt"], sandbox: { read: ["docs"] } } });
  const { status, output } = report([], config, "check");
  assert.equal(status, 1);
  assert.match(output, /Permission denied; it runs in a `sandbox` \(read \S+docs; write nothing; network\)/);
});

test("where nothing can confine a child, only the apps that need it fail", () => {
  const files = (folder: string): object => ({ command: "mcp-server-filesystem", args: [folder] });
  const { config } = project({ apart: files("docs"), here: files("."), boxed: { ...files("docs"), sandbox: {} } });
  const { status, output } = report(without("unshare,landlock"), config, "check");
  assert.equal(status, 1);
  assert.match(output, /^apart +ready .* none$/m);
  assert.match(output, /`here` has failed.*\n.*cannot be confined.*Move \S+mullion\.toml out of that folder/);
  assert.match(output, /`boxed` has failed.*\n.*`sandbox` cannot be enforced/);
});
