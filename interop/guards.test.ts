/** Guards and approvals in front of the real filesystem, git, fetch and memory servers. */

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { after, before, describe, test } from "node:test";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { connectV1, connectV2 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, mullion, type Server, start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const received: { path?: string; body: string }[] = [];
const web = createServer(async (request, response) => {
  received.push({ path: request.url, body: await readText(request) });
  response.setHeader("content-type", "text/plain").end("a page");
}).listen(0, "127.0.0.1");
await once(web, "listening");
after(() => web.close());
const host = `127.0.0.1:${(web.address() as AddressInfo).port}`;

const root = scratch();
const at = (path: string): string => join(root, path);
for (const folder of ["docs", "docs-private", "site"]) mkdirSync(at(folder));
writeFileSync(at("docs/guide.txt"), "the guide");
writeFileSync(at("docs-private/pay.txt"), "the salaries");
const git = (...args: string[]): string => execFileSync("git", ["-C", at("site"), ...args], { encoding: "utf8" });
git("init", "--quiet");
git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "Start");

const bind = { "*": ["staff"] };
const files = { command: "mcp-server-filesystem", args: [root], bind };
const inDocs = { under: [at("docs")] };
const people = {
  users: { bot: { key: "bot-key" }, lead: { key: "lead-key" }, outsider: { tenant: "globex" } },
  groups: { staff: ["bot", "lead"], leads: ["lead", "outsider"] },
};
const policy: Config = {
  ...people,
  apps: {
    files,
    git: { command: "mcp-server-git", strip_prefix: "git_", bind },
    // The test's web server is on loopback, which this server must be told to allow.
    fetch: { command: "mcp-server-fetch", args: ["--ignore-robots-txt", "--allow-private-ips"], bind },
  },
  guard: [
    { app: "files", tools: ["read_*"], except: ["group:leads"], arguments: { path: inDocs, paths: inDocs } },
    { app: "files", tools: ["write_file"], arguments: { path: inDocs }, approvers: ["group:leads"] },
    { app: "files", tools: ["create_directory"], confirm: true },
    { app: "git", arguments: { repo_path: { fixed: at("site") } } },
    { app: "git", tools: ["git_create_branch"], arguments: { branch_name: { matches: "bot/[a-z]+" } } },
    { app: "fetch", arguments: { url: { hosts: [host] }, max_length: { max: 2000, optional: true } } },
  ],
  approvals: { notify_url: `http://${host}/hook` },
};

function run(config: string, ...line: string[]): { status: number | null; stdout: string; output: string } {
  const { command, args } = mullion(config, ...line);
  const { status, stdout, stderr } = spawnSync(command, args, { encoding: "utf8" });
  return { status, stdout, output: stdout + stderr };
}

type Waiting = ToolResult & { _meta?: { "mullion/approval"?: { id: string; url: string } } };

describe("a served policy", () => {
  const config = writeConfig(policy);
  let gateway: Server;
  const serve = async (...args: string[]): Promise<void> => {
    gateway = await start(mullion(config, "serve", ...args));
    await until("the gateway is ready", async () => (await fetch(new URL("/readyz", gateway.url))).ok);
  };
  before(() => serve());
  after(() => gateway.stop());

  async function call(user: string, name: string, input: Record<string, unknown>): Promise<Waiting> {
    const client = await connectV2({ url: gateway.url, key: `${user}-key` });
    return (await client.callTool({ name, arguments: input }).finally(() => client.close())) as Waiting;
  }
  const idOf = (result: Waiting): string => result._meta?.["mullion/approval"]?.id ?? assert.fail(textOf(result));

  test("a caller's schemas show its guards", async () => {
    const client = await connectV1({ url: gateway.url, key: "bot-key" });
    const { tools } = await client.listTools().finally(() => client.close());
    const fields = (name: string): Record<string, { description?: string; maximum?: number }> =>
      tools.find((tool) => tool.name === name)?.inputSchema.properties as never;
    assert.ok(fields("files_read_text_file").path.description?.includes(at("docs")));
    assert.equal(fields("fetch_fetch").max_length.maximum, 2000);
    assert.ok(!JSON.stringify(tools).includes("repo_path"));
  });

  test("a path stays in its folder", async () => {
    assert.equal(textOf(await call("bot", "files_read_text_file", { path: at("docs/guide.txt") })), "the guide");
    const outside = at("docs-private/pay.txt");
    for (const path of [outside, `${at("docs")}/../docs-private/pay.txt`, "docs-private/pay.txt"]) {
      assert.match(textOf(await call("bot", "files_read_text_file", { path })), /^Not allowed: `path` must be/);
    }
    const both = await call("bot", "files_read_multiple_files", { paths: [at("docs/guide.txt"), outside] });
    assert.match(textOf(both), /^Not allowed: `paths`/);
    assert.equal(textOf(await call("lead", "files_read_text_file", { path: outside })), "the salaries");
  });

  test("the repository is filled in, and a branch is one of the caller's own", async () => {
    assert.ok(!(await call("bot", "git_create_branch", { branch_name: "bot/fix" })).isError);
    assert.ok((await call("bot", "git_create_branch", { branch_name: "x/bot/fix" })).isError);
    assert.ok((await call("bot", "git_status", { repo_path: root })).isError);
    assert.equal(git("branch", "--list", "*fix").trim(), "bot/fix");
  });

  test("a fetch stays on its host", async () => {
    assert.match(textOf(await call("bot", "fetch_fetch", { url: `http://${host}/page` })), /a page/);
    const renamed = await call("bot", "fetch_fetch", { url: `http://${host.replace("127.0.0.1", "localhost")}/other` });
    assert.match(textOf(renamed), /^Not allowed: `url`/);
    assert.ok(!received.some(({ path }) => path === "/other"));
  });

  for (const [era, connect] of Object.entries({
    handshake: async (answer: (message: string) => "accept" | "decline") => {
      const client = await connectV1({ url: gateway.url, key: "bot-key" }, { elicitation: {} });
      client.setRequestHandler(ElicitRequestSchema, ({ params }) => ({ action: answer(params.message), content: {} }));
      return client;
    },
    stateless: async (answer: (message: string) => "accept" | "decline") => {
      const client = await connectV2({ url: gateway.url, key: "bot-key" }, { capabilities: { elicitation: {} } });
      client.setRequestHandler("elicitation/create", ({ params }) => ({ action: answer(params.message), content: {} }));
      return client;
    },
  })) {
    test(`a ${era} client's own person confirms a call`, async () => {
      const client = await connect((message) => (/files_create_directory[^]*wanted/.test(message) ? "accept" : "decline"));
      for (const name of ["wanted", "other"]) {
        await client.callTool({ name: "files_create_directory", arguments: { path: at(`${era}-${name}`) } });
      }
      await client.close();
      assert.deepEqual([existsSync(at(`${era}-wanted`)), existsSync(at(`${era}-other`))], [true, false]);
    });
  }

  test("a rejection's reason reaches the caller", async () => {
    const input = { path: at("rejected.txt"), content: "" };
    const id = idOf(await call("bot", "files_write_file", input));
    assert.equal(run(config, "approval", "reject", id, "--as", "lead", "--reason", "Not there").status, 0);
    assert.match(textOf(await call("bot", "files_write_file", input)), /rejected by lead: Not there/);
  });

  test("an approved call outlasts a restart, and runs once, also through mullion_call", async () => {
    const input = { path: at("notice.txt"), content: "confidential words" };
    const id = idOf(await call("bot", "files_write_file", input));
    assert.equal(idOf(await call("bot", "files_write_file", input)), id);
    const hook = await until("the hook is told", () => received.find(({ body }) => body.includes(id)));
    assert.ok(JSON.parse(hook.body).text && !hook.body.includes(input.content));
    const [listed, ...others] = JSON.parse(run(config, "approval", "list", "--json").stdout);
    assert.deepEqual([listed.id, listed.caller, listed.tool, listed.arguments, others], [id, "bot", "files_write_file", input, []]);

    for (const user of ["bot", "outsider"]) assert.equal(run(config, "approval", "approve", id, "--as", user).status, 1);
    await gateway.stop();
    assert.equal(run(config, "approval", "approve", id, "--as", "lead").status, 0);
    await serve("--form", "search");
    assert.ok(!existsSync(input.path));

    const repeat = (): Promise<Waiting> => call("bot", "mullion_call", { name: "files_write_file", arguments: input });
    const results = await Promise.all(Array.from({ length: 10 }, repeat));
    assert.equal(results.filter((result) => !result.isError).length, 1, results.map(textOf).join("\n"));
    assert.equal(readFileSync(input.path, "utf8"), input.content);
  });
});

test("check runs the expectations, and explain agrees", () => {
  const write = { as: "bot", tool: "files_write_file", arguments: { path: "/elsewhere", content: "" } };
  const expecting = (verdict: string): string =>
    writeConfig({ ...people, apps: { files }, guard: (policy.guard as object[]).slice(0, 2), expect: [{ ...write, verdict }] });
  const config = expecting("approval");
  const checked = run(config, "check");
  assert.equal(checked.status, 0, checked.output);
  assert.equal(run(expecting("allow"), "check").status, 1);
  const explain = (path: string): ReturnType<typeof run> =>
    run(config, "explain", "--as", "bot", write.tool, JSON.stringify({ path, content: "" }));
  assert.equal(explain(at("docs/new.txt")).status, 0);
  const waits = explain("/elsewhere");
  assert.equal(waits.status, 1);
  assert.match(waits.output, /mullion\.toml:\d+/);
});

test("a misspelt argument fails check, and its tools are withheld", () => {
  const config = writeConfig({ ...people, apps: { files }, guard: [{ app: "files", tools: ["read_file"], arguments: { pth: inDocs } }] });
  const { status, output } = run(config, "check");
  assert.notEqual(status, 0);
  assert.match(output, /`pth`.*`path`/);
  assert.equal(run(config, "explain", "--as", "bot", "files_read_file").status, 1);
});

test("a stored guard holds until it is removed", () => {
  const config = writeConfig({ ...people, apps: { files } });
  const read = (): number | null =>
    run(config, "call", "--as", "bot", "files_read_text_file", JSON.stringify({ path: at("docs-private/pay.txt") })).status;
  const added = run(config, "guard", "add", "--app", "files", "--tools", "read_text_file", "--argument", `path = { under = ["${at("docs")}"] }`);
  assert.equal(added.status, 0, added.output);
  assert.equal(read(), 1);
  const [{ id }] = JSON.parse(run(config, "guard", "list", "--json").stdout);
  assert.equal(run(config, "guard", "remove", String(id)).status, 0);
  assert.equal(read(), 0);
});

test("resources are no way round a deny or a guard", async () => {
  const apps = { everything: { command: "mcp-server-everything", bind } };
  const sum = { app: "everything", tools: ["get-sum"], arguments: { a: { max: 1 } } };
  const cases: [Config, boolean][] = [
    [{ deny: [{ who: "bot", app: "everything", tools: ["*"] }] }, false],
    [{ deny: [{ who: "bot", app: "everything", resources: ["demo://*"] }] }, false],
    [{ guard: [sum] }, false],
    [{ guard: [{ ...sum, keep_resources: true }] }, true],
  ];
  for (const [rule, hasResources] of cases) {
    const client = await connectV1(mullion(writeConfig({ ...people, apps, ...rule }), "stdio", "--as", "bot"));
    const { resources } = await client.listResources().finally(() => client.close());
    assert.equal(resources.length > 0, hasResources, JSON.stringify(rule));
  }
});

test("check fails where two tenants would share a server's data, until the config says so", () => {
  const memory = { command: "mcp-server-memory", bind: { "*": ["leads"] } };
  const { status, output } = run(writeConfig({ ...people, apps: { memory } }), "check");
  assert.notEqual(status, 0);
  assert.match(output, /tenants = /);
  assert.equal(run(writeConfig({ ...people, apps: { memory: { ...memory, tenants: ["default", "globex"] } } }), "check").status, 0);
});
