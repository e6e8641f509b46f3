/** Upstreams learn who calls: by a signed header, by token exchange at a real issuer, or not at all with client credentials. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { decodeProtectedHeader, type JWTPayload } from "jose";
import { CLIENT, startTokenIssuer, startUpstream, verified } from "./identity-peers.ts";
import { scratch } from "./support/files.ts";
import { type Response, send, STATELESS, textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, mullion, serve, type Server, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const KEYS = "/.well-known/jwks.json";
const people = {
  users: { analyst: { key: "analyst-key" }, barred: { key: "barred-key" }, lead: { key: "lead-key", tenant: "acme" } },
  groups: { support: ["analyst"], staff: ["group:support", "lead", "barred"] },
};
const bind = { "*": ["staff"] };

async function call(server: Server, key: string, name: string, input = {}, headers = {}): Promise<string> {
  const response = await send(server.url, STATELESS, "tools/call", { name, arguments: input }, { authorization: `Bearer ${key}`, ...headers });
  const { result, error } = (await response.json()) as Response<ToolResult>;
  return error?.message ?? textOf(result);
}

async function whoami(server: Server, key: string, headers = {}): Promise<JWTPayload> {
  const text = await call(server, key, "tracker_whoami", {}, headers);
  assert.ok(text.startsWith("{"), `${text}\n${server.log()}`);
  return JSON.parse(text);
}

async function run(config: Config, ...words: string[]): Promise<string> {
  const { command, args } = mullion(writeConfig(config), ...words);
  return (await promisify(execFile)(command, args)).stdout;
}

test("forward_identity", async (t) => {
  const upstream = await startUpstream("mullion-identity");
  const server = { store: `sqlite:${join(scratch(), "mullion.db")}`, admins: ["analyst"] };
  const config = { ...people, server, apps: { tracker: { url: upstream.url, forward_identity: true, bind } } };
  const [one, two] = await Promise.all([serve(config), serve(config)]);
  const keySet = async (replica: Server): Promise<{ keys: { kid: string }[] }> => (await fetch(new URL(KEYS, replica.url))).json() as never;
  const lastToken = (): string => `${upstream.received.at(-1)?.["mullion-identity"]}`;

  await t.test("names each of many callers at once, and a caller's own header counts for nothing", async () => {
    await whoami(one, "lead-key");
    const forged = { "mullion-identity": lastToken() };
    const keys = Array.from({ length: 20 }, (_, index) => (index % 2 ? "lead-key" : "analyst-key"));
    for (const [index, claims] of (await Promise.all(keys.map((key) => whoami(one, key, forged)))).entries()) {
      const expected = index % 2 ? ["lead", "acme", ["staff"]] : ["analyst", "default", ["staff", "support"]];
      assert.deepEqual([claims.sub, claims.tenant, claims.groups], expected);
      assert.deepEqual([claims.iss, claims.aud, claims.exp! - claims.iat!], [new URL(one.url).origin, upstream.url, 120]);
    }
    assert.ok(upstream.received.every((headers) => !headers.authorization));
  });

  await t.test("the token does not come back to the caller", async () => {
    const text = await call(one, "analyst-key", "tracker_leak");
    assert.match(text, /^it is /);
    assert.ok(!text.includes(lastToken().split(".")[2]), text);
  });

  await t.test("a change of groups shows in the next call", async () => {
    await run(config, "group", "add", "oncall", "analyst");
    await until("the group is forwarded", async () => `${(await whoami(one, "analyst-key")).groups}` === "oncall,staff,support");
  });

  await t.test("a key that someone else made for a user does not speak for that user", async () => {
    const made = await call(one, "analyst-key", "mullion_admin", { action: "create_key", user: "barred" });
    const key = /mullion_\w{40,}/.exec(made)?.[0] ?? assert.fail(made);
    assert.match(await call(one, key, "tracker_whoami"), /made for the user by someone else/);
  });

  await t.test("replicas share their keys, and follow a rotation", async () => {
    const [first] = (await keySet(one)).keys;
    assert.deepEqual(await keySet(two), { keys: [first] });

    await run(config, "signing-key", "rotate");
    for (const replica of [one, two]) {
      await until("the next key is published", async () => (await keySet(replica)).keys.length === 2);
      await whoami(replica, "analyst-key");
      assert.equal(decodeProtectedHeader(lastToken()).kid, first.kid);
    }

    const earlier = lastToken();
    const [{ id }] = JSON.parse(await run(config, "signing-key", "rotate", "--now", "--json"));
    for (const replica of [one, two]) {
      await until("the old keys are withdrawn", async () => `${(await keySet(replica)).keys.map((key) => key.kid)}` === id);
      await whoami(replica, "analyst-key");
      assert.equal(decodeProtectedHeader(lastToken()).kid, id);
    }
    await assert.rejects(verified(earlier, new URL(two.url).origin, KEYS));
  });
  await Promise.all([one.stop(), two.stop()]);
});

test("client credentials", async (t) => {
  const [issuer, upstream] = await Promise.all([startTokenIssuer(), startUpstream("authorization")]);
  const oauth = { grant: "client_credentials", issuer: issuer.url, scopes: ["mcp"], ...CLIENT };
  const config = (more = {}): Config => ({ ...people, apps: { tracker: { url: upstream.url, oauth: { ...oauth, ...more }, bind } } });
  const server = await serve(config());
  const lastToken = (): string => `${upstream.received.at(-1)?.authorization}`.replace("Bearer ", "");

  await t.test("one token serves all, and stays hidden", async () => {
    for (const claims of await Promise.all(["analyst-key", "barred-key"].map((key) => whoami(server, key)))) {
      assert.deepEqual([claims.sub, claims.aud, claims.scope], ["gateway", upstream.url, "mcp"]);
    }
    assert.ok(!(await call(server, "analyst-key", "tracker_leak")).includes(lastToken()));
    assert.equal(issuer.requests.length, 1);
  });

  await t.test("it is replaced once when it is refused, and before it expires", async () => {
    upstream.revoked.add(lastToken());
    issuer.lifetime = 30;
    const [{ jti }] = await Promise.all(Array.from({ length: 8 }, () => whoami(server, "analyst-key")));
    assert.equal(issuer.requests.length, 2);
    await sleep(16_000);
    assert.notEqual((await whoami(server, "analyst-key")).jti, jti);
  });
  await server.stop();

  await t.test("a token URL needs no metadata, and a wrong secret is named but not shown", async () => {
    const direct = { issuer: undefined, token_url: `${issuer.url}/token` };
    assert.match(await run(config(direct), "call", "tracker_whoami", "--as", "analyst"), /"sub":"gateway"/);
    const refused = await run(config({ ...direct, client_secret: "planted wrong secret" }), "check").catch((error) => error.stdout + error.stderr);
    assert.match(refused, /invalid_client/);
    assert.doesNotMatch(refused, /planted/);
  });
});

test("token exchange", async (t) => {
  const [issuer, other, upstream] = await Promise.all([startTokenIssuer(), startTokenIssuer(), startUpstream("authorization")]);
  const audience = "https://mcp.example.com/mcp";
  const server = await serve({
    ...people,
    groups: { ...people.groups, support: ["analyst", `${issuer.url}#engineer`, `${other.url}#partner`] },
    issuers: [issuer, other].map(({ url }, index) => ({ url, audience, groups_prefix: `${index}-` })),
    apps: { tracker: { url: upstream.url, oauth: { grant: "token_exchange", issuer: issuer.url, ...CLIENT }, bind } },
  });
  issuer.trustedGateway = new URL(server.url).origin;
  const exchanges = (): unknown[] => issuer.requests.flatMap((form) => form.subject_token ?? []);

  await t.test("the tools are listed with client credentials", () => {
    assert.deepEqual(issuer.requests.map((form) => form.grant_type), ["client_credentials"]);
  });

  await t.test("each token of the issuer's user is exchanged once, and never reaches the upstream", async () => {
    const tokens = [await issuer.accessToken("engineer", audience), await issuer.accessToken("engineer", audience)];
    for (const token of [...tokens, ...tokens]) {
      const claims = await whoami(server, token);
      assert.deepEqual([claims.sub, claims.aud], ["engineer", upstream.url]);
    }
    assert.deepEqual(exchanges(), tokens);
    assert.ok(tokens.every((token) => !JSON.stringify(upstream.received).includes(token)));
  });

  await t.test("a key and another issuer's token stay here, and a signed JWT stands in", async () => {
    const foreign = await other.accessToken("partner", audience);
    assert.equal((await whoami(server, foreign)).sub, `${other.url}#partner`);
    assert.equal((await whoami(server, "lead-key")).sub, "lead");
    assert.ok(!exchanges().includes(foreign) && !exchanges().includes("lead-key"));
  });

  await t.test("a refused token is exchanged anew", async () => {
    const { jti } = await whoami(server, "lead-key");
    upstream.revoked.add(`${upstream.received.at(-1)?.authorization}`.replace("Bearer ", ""));
    assert.notEqual((await whoami(server, "lead-key")).jti, jti);
  });

  await t.test("a refusal reaches that caller alone, without the token", async () => {
    const text = await call(server, "barred-key", "tracker_whoami");
    assert.match(text, /token exchange failed.*invalid_grant.*did not run/);
    assert.doesNotMatch(text + server.log(), /eyJ/);
    assert.equal((await whoami(server, "analyst-key")).sub, "analyst");
  });

  await t.test("a session whose token has expired ends quietly, and the user's next token works at once", async () => {
    issuer.lifetime = 10;
    await whoami(server, await issuer.accessToken("engineer", audience));
    const [expired, count] = [exchanges().at(-1), exchanges().length];
    await until("a ping has needed a new token", () => exchanges().slice(count).includes(expired));
    issuer.lifetime = 600;
    assert.equal((await whoami(server, await issuer.accessToken("engineer", audience))).sub, "engineer");
    assert.doesNotMatch(server.log(), /stopped answering/);
  });
  await server.stop();
});
