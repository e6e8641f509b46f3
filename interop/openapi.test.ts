/** Real REST servers are apps, through their own OpenAPI documents. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import type { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { connectV1 } from "./support/clients.ts";
import { scratch, shared } from "./support/files.ts";
import { alertmanager, fastApi, gitea } from "./support/rest-servers.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, mullion, start, writeConfig } from "./support/servers.ts";
import { PATIENCE_MS } from "./support/wait.ts";

type Input = Record<string, unknown>;
type Call = (name: string, input?: Input) => Promise<ToolResult>;

const forge = await gitea(["ann", "bob"]);
const document = `${forge.origin}/swagger.v1.json`;
const users = { ann: { key: "ann" }, bob: { key: "bob" }, reader: { key: "reader" } };
const groups = { writers: ["ann", "bob"], readers: ["reader"] };
const bind = { "*": ["writers"], reader: ["readers"] };

function caller(client: Client, slug: string): Call {
  return async (name, input = {}) =>
    (await client.callTool({ name: `${slug}_${name}`, arguments: input }, undefined, { timeout: PATIENCE_MS })) as ToolResult;
}

/** Serves the config while `use` runs, which can connect as any user. */
async function serving(config: string, use: (connect: (user: string) => Promise<Client>) => Promise<void>): Promise<void> {
  const server = await start(mullion(config, "serve"));
  const clients: Client[] = [];
  try {
    await use(async (key) => {
      const client = await connectV1({ url: server.url, key });
      clients.push(client);
      await client.listTools(undefined, { timeout: PATIENCE_MS });
      return client;
    });
  } finally {
    await Promise.all(clients.map((client) => client.close()));
    await server.stop();
  }
}

function configOf(apps: Config, more: Config = {}): string {
  return writeConfig({ users, groups, apps, ...more });
}

/** The reply's body, which is the first block. */
function body<T = Input>(result: ToolResult): T {
  assert.ok(!result.isError, textOf(result));
  return JSON.parse(textOf({ content: result.content.slice(0, 1) }));
}

function failure(result: ToolResult): string {
  assert.ok(result.isError, textOf(result));
  return textOf(result);
}

/** Creates a repository, opens issues, pages through them, uploads a file, and deletes the repository. */
async function work(call: Call, owner: string, repo: string, beforeDeleting?: () => Promise<void>): Promise<void> {
  assert.equal(body(await call("createCurrentUserRepo", { body: { name: repo } })).full_name, `${owner}/${repo}`);
  for (const title of ["one", "two", "three"]) body(await call("issueCreateIssue", { owner, repo, body: { title } }));

  const first = await call("issueListIssues", { owner, repo, limit: 2, page: 1 });
  assert.equal(body<Input[]>(first).length, 2);
  assert.match(textOf(first), /^Link: <[^>]*page=2[^>]*>; rel="next"/m);
  assert.match(textOf(first), /^X-Total-Count: 3$/m);
  assert.equal(body<Input[]>(await call("issueListIssues", { owner, repo, limit: 2, page: 2 })).length, 1);

  const attachment = { filename: "bytes.zip", base64: "AP8NCi0t" };
  const attached = body(await call("issueCreateIssueAttachment", { owner, repo, index: 1, body: { attachment } }));
  const download = await fetch(attached.browser_download_url as string);
  assert.deepEqual([attached.name, Buffer.from(await download.arrayBuffer()).toString("base64")], Object.values(attachment));

  const filepath = "docs/read me.txt";
  body(await call("repoCreateFile", { owner, repo, filepath, body: { content: btoa("hello") } }));
  assert.equal(body(await call("repoGetContents", { owner, repo, filepath })).path, filepath);

  assert.match(failure(await call("issueGetIssue", { owner, repo, index: 99 })), /^HTTP 404 Not Found\n\n\{/);
  await beforeDeleting?.();
  assert.equal(textOf(await call("repoDelete", { owner, repo })), "HTTP 204 No Content");
  assert.match(failure(await call("repoGet", { owner, repo })), /^HTTP 404/);
}

test("Gitea works with one token, for writers, for readers and under a guard", async () => {
  const headers = { Authorization: `token ${forge.tokens.ann}` };
  const guard = [{ app: "forge", who: "bob", arguments: { owner: { one_of: ["bob"] } } }];
  const config = configOf({ forge: { openapi: document, headers, bind } }, { guard });
  await serving(config, async (connect) => {
    const [ann, bob, reader] = [await connect("ann"), await connect("bob"), await connect("reader")];
    assert.ok((await ann.listTools()).tools.some((tool) => tool.name.startsWith("forge_issue_")));
    assert.ok((await reader.listTools()).tools.every((tool) => tool.annotations?.readOnlyHint));
    const plans = { owner: "ann", repo: "plans" };
    await work(caller(ann, "forge"), "ann", "plans", async () => {
      assert.equal(body<Input[]>(await caller(reader, "forge")("issueListIssues", plans)).length, 3);
      await assert.rejects(caller(reader, "forge")("repoDelete", plans), /Unknown tool/);
      assert.match(failure(await caller(bob, "forge")("repoDelete", plans)), /`owner`/);
      assert.match(failure(await caller(bob, "forge")("repoGet", { owner: "bob", repo: "../ann/plans" })), /`\.\.`/);
      assert.match(failure(await caller(bob, "forge")("repoGet", { owner: "bob", repo: "plans" })), /^HTTP 404/);
    });
  });
});

test("Gitea works with each user's own token, in the search form", async () => {
  const secrets = { token: { header: "Authorization", prefix: "token " } };
  const config = configOf({ forge: { openapi: document, url: `${forge.origin}/api/v1`, secrets, form: "search", bind } });
  for (const [user, input] of Object.entries(forge.tokens)) {
    const { command, args } = mullion(config, "secret", "set", "forge", "token", "--as", user);
    execFileSync(command, args, { input });
  }
  await serving(config, async (connect) => {
    const builtIn = caller(await connect("bob"), "mullion");
    assert.match(textOf(await builtIn("search", { query: "create an issue" })), /^forge_issueCreateIssue\(/m);
    await work((name, input) => builtIn("call", { name: `forge_${name}`, arguments: input }), "bob", "ideas");
    assert.equal(body(await caller(await connect("ann"), "forge")("userGetCurrent")).login, "ann");
    assert.match(failure(await caller(await connect("reader"), "forge")("userGetCurrent")), /has not connected an account/);
  });
});

test("Alertmanager takes a list as a body, and repeated filters", async () => {
  const app = { openapi: shared("openapi/alertmanager.yaml"), url: `${await alertmanager()}/api/v2`, bind };
  await serving(configOf({ alerts: app }), async (connect) => {
    const call = caller(await connect("ann"), "alerts");
    const alerts = ["a&b", "c"].map((zone) => ({ labels: { alertname: "Down", zone } }));
    assert.equal(textOf(await call("postAlerts", { body: alerts })), "HTTP 200 OK");
    const found = body<Input[]>(await call("alert", { action: "getAlerts", filter: ['alertname="Down"', 'zone="a&b"'] }));
    assert.deepEqual(found.map((alert) => alert.labels), [alerts[0]?.labels]);

    const matchers = [{ name: "zone", value: "c", isRegex: false }];
    const period = { startsAt: new Date().toISOString(), endsAt: new Date(Date.now() + 3_600_000).toISOString() };
    const { silenceID } = body(await call("postSilences", { body: { matchers, ...period, createdBy: "ann", comment: "x" } }));
    assert.equal(body(await call("getSilence", { silenceID })).createdBy, "ann");
    assert.ok(!(await call("deleteSilence", { silenceID })).isError);
    assert.match(failure(await call("getSilence", { silenceID: crypto.randomUUID() })), /^HTTP 404/);
  });
});

test("FastAPI reads each kind of request as it was meant, with the config that init writes", async () => {
  const config = join(scratch(), "mullion.toml");
  const init = mullion(config, "init", "--openapi", `${await fastApi()}/openapi.json`);
  assert.match(execFileSync(init.command, init.args).toString(), /MULLION_APP_ARCHIVE__API_KEY/);
  const stdio = { ...mullion(config, "stdio", "--as", "local"), env: { MULLION_APP_ARCHIVE__API_KEY: "a+key/of-the-service" } };
  const client = await connectV1(stdio);
  try {
    const call = caller(client, "archive");
    const folder = { name: "top", size: null, children: [{ name: "sub", size: 0.5 }] };
    const [name, tag] = ["é ?#%", ["a,b", "c d"]];
    const put = await call("put_folder", { name, tag, "x-trace": "t", theme: "dark", body: folder });
    assert.deepEqual(body(put), { name, folder, tag, trace: "t", theme: "dark" });
    assert.match(failure(await call("put_folder", { name, body: { name, size: 0 } })), /size/);
    // Starlette decodes `%2F` before it routes.
    assert.match(failure(await call("put_folder", { name: "a/seal", body: folder })), /another operation/);

    const note = { text: "a=b&c+d", labels: [1, 2] };
    assert.deepEqual(body(await call("add_note", { body: note })), note);
    const uploaded = await call("upload", { body: { note: "é", files: ["hi", { filename: "b.bin", base64: "AP8=" }] } });
    assert.deepEqual(body(uploaded), { note: "é", files: [["files", "aGk="], ["b.bin", "AP8="]] });

    assert.deepEqual((await call("logo")).content, [{ type: "image", data: "iVBORwA=", mimeType: "image/png" }]);
    assert.equal(failure(await call("busy")), 'HTTP 429 Too Many Requests\nRetry-After: 7\n\n{"detail":"Slow down, [secret]"}');
  } finally {
    await client.close();
  }
});
