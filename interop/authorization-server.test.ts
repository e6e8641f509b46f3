/** Mullion as its own authorization server: the official clients' OAuth code, a real browser, and real providers. */

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, test } from "node:test";
import { setDefaultCACertificates } from "node:tls";
import { promisify } from "node:util";
import * as v2 from "@modelcontextprotocol/client";
import { type OAuthClientProvider, UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { chromium, type Page } from "playwright-core";
import { listen } from "./company-oauth.ts";
import { CLIENT as EXCHANGE_CLIENT, startTokenIssuer, startUpstream } from "./identity-peers.ts";
import { startReplica } from "./replicas-cluster.ts";
import { freePort, startPostgres, storeAt } from "./replicas-postgres.ts";
import { peer, readJson, scratch } from "./support/files.ts";
import { CLIENT, NAME, type Provider, startCodeHost, startGlewlwyd, startOidcProvider } from "./support/providers.ts";
import { type Config, mullion, serve, start, writeConfig } from "./support/servers.ts";
import { PATIENCE_MS, until } from "./support/wait.ts";

// Each server is stopped when the process ends.
process.setMaxListeners(30);

const KEY = "the key of the analyst";
const IDENTITY = { name: "Interop", version: "1" };
const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
after(() => browser.close());
const redirectUrl = `${await listen(() => (_, response) => response.end("Signed in"))}/callback`;

const common = {
  users: { analyst: { key: KEY } },
  groups: { staff: ["analyst"] },
  apps: { demo: { command: "mcp-server-everything", bind: { "*": ["staff"] } } },
};

interface Site {
  url: string;
  /** Of its config. */
  path: string;
  /** Does what the person does on the first page. */
  signIn(page: Page): Promise<void>;
  run<T>(...args: string[]): Promise<T>;
}

async function startSite(port: number, config: Config, signIn: Site["signIn"]): Promise<Site> {
  const path = writeConfig({ ...common, ...config, server: { listen: `127.0.0.1:${port}`, authorization_server: true, ...config.server } });
  async function run<T>(...words: string[]): Promise<T> {
    const { command, args } = mullion(path, ...words, "--json");
    return JSON.parse((await promisify(execFile)(command, args)).stdout);
  }
  return { url: (await start(mullion(path, "serve"))).url, path, signIn, run };
}

async function withKey(page: Page, key = KEY): Promise<void> {
  await page.getByLabel("Key").fill(key);
  await page.getByRole("button", { name: "Sign in" }).click();
}

async function open(address: string | URL): Promise<Page> {
  const page = await browser.newPage({ ignoreHTTPSErrors: true });
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(`${address}`);
  return page;
}

/** Signs in and agrees in a new browser, and gives the query that the client gets. */
async function allow({ signIn }: Pick<Site, "signIn">, address: string | URL): Promise<URLSearchParams> {
  const page = await open(address);
  await signIn(page);
  await page.getByText(/^Allow “Interop”|^Cancel, and tell/).waitFor();
  assert.match(await page.locator("main").innerText(), /Allow “Interop”/);
  const answer = page.waitForResponse((response) => new URL(response.url()).searchParams.has("code"));
  await page.getByRole("button", { name: "Allow" }).click();
  const { searchParams } = new URL((await answer).url());
  await page.close();
  return searchParams;
}

/** A TypeScript client's storage. `answer` is what the browser last came back with. */
class Credentials {
  readonly redirectUrl = redirectUrl;
  readonly clientMetadata = { client_name: "Interop", redirect_uris: [redirectUrl], token_endpoint_auth_method: "client_secret_post" };
  answer = new URLSearchParams();
  signIns = 0;
  saved: { client?: v2.OAuthClientInformationMixed; tokens?: v2.OAuthTokens; verifier?: string; discovery?: v2.OAuthDiscoveryState } = {};
  readonly #site: Pick<Site, "signIn">;

  constructor(site: Pick<Site, "signIn">) {
    this.#site = site;
  }

  clientInformation = (): v2.OAuthClientInformationMixed | undefined => this.saved.client;
  saveClientInformation = (client: v2.OAuthClientInformationMixed): void => void (this.saved.client = client);
  tokens = (): v2.OAuthTokens | undefined => this.saved.tokens;
  saveTokens = (tokens: v2.OAuthTokens): void => void (this.saved.tokens = tokens);
  codeVerifier = (): string => this.saved.verifier!;
  saveCodeVerifier = (verifier: string): void => void (this.saved.verifier = verifier);
  discoveryState = (): v2.OAuthDiscoveryState | undefined => this.saved.discovery;
  saveDiscoveryState = (discovery: v2.OAuthDiscoveryState): void => void (this.saved.discovery = discovery);

  async redirectToAuthorization(address: URL): Promise<void> {
    this.signIns++;
    this.answer = await allow(this.#site, address);
  }

  /** The server then refuses the access token, as when it has expired. */
  spoil(): void {
    this.saved.tokens!.access_token += "x";
  }
}

async function connectV2(url: string, authProvider: Credentials): Promise<v2.Client> {
  const transport = (): v2.StreamableHTTPClientTransport => new v2.StreamableHTTPClientTransport(new URL(url), { authProvider });
  const newClient = (): v2.Client => new v2.Client(IDENTITY, { versionNegotiation: { mode: "auto" } });
  await assert.rejects(newClient().connect(transport(), { timeout: PATIENCE_MS }));
  await transport().finishAuth(authProvider.answer);
  const client = newClient();
  await client.connect(transport());
  return client;
}

const echoes = (client: v2.Client | ClientV1): Promise<boolean> =>
  client.callTool({ name: "demo_echo", arguments: { message: "hi" } }).then(
    (result) => !result.isError,
    (error: Error) => (/Unknown tool/.test(error.message) ? false : Promise.reject(error)),
  );

function testClients(name: string, site: Site): void {
  test(`TypeScript 1.x signs in with ${name}, and refreshes`, async () => {
    const credentials = new Credentials(site);
    const transport = (): HttpV1 => new HttpV1(new URL(site.url), { authProvider: credentials as OAuthClientProvider });
    const refused = transport();
    await assert.rejects(new ClientV1(IDENTITY).connect(refused, { timeout: PATIENCE_MS }), UnauthorizedError);
    await refused.finishAuth(credentials.answer.get("code")!);
    const client = new ClientV1(IDENTITY);
    await client.connect(transport());
    assert.ok(await echoes(client));
    credentials.spoil();
    assert.deepEqual([await Promise.all([echoes(client), echoes(client)]), credentials.signIns], [[true, true], 1]);
    await client.close();
  });

  test(`TypeScript 2.x signs in with ${name}, and refreshes`, async () => {
    const credentials = new Credentials(site);
    const client = await connectV2(site.url, credentials);
    assert.ok(await echoes(client));
    credentials.spoil();
    assert.deepEqual([await Promise.all([echoes(client), echoes(client)]), credentials.signIns], [[true, true], 1]);
  });

  test(`Python signs in with ${name}, and again once an admin has ended its grant`, async () => {
    const child = spawn("python3", [peer("python_oauth_client.py"), site.url], { stdio: ["pipe", "pipe", "inherit"] });
    const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    for (let round = 0; round < 2; round++) {
      child.stdin.write("\n");
      await allow(site, JSON.parse((await lines.next()).value));
      assert.ok(JSON.parse((await lines.next()).value).includes("demo_echo"));
      const [newest] = await site.run<{ id: string }[]>("grant", "list");
      await site.run("grant", "revoke", newest.id);
      await site.run("grant", "list");
    }
    child.stdin.end();
    assert.deepEqual(await once(child, "exit"), [0, null]);
  });
}

const personal = { ...common.apps.demo, secrets: { token: { per: "user", env: "TOKEN" } } };
const byKey = await startSite(0, {}, withKey);
const providers: [string, Provider, Site][] = [];
for (const [name, startProvider] of [["oidc-provider", startOidcProvider], ["glewlwyd", startGlewlwyd]] as const) {
  const port = await freePort();
  const provider = await startProvider(`http://127.0.0.1:${port}/console/callback`);
  await provider.setGroups(["staff"]);
  // Neither gives a token for this audience, and oidc-provider refuses to be asked for one.
  const issuer = { url: provider.url, audience: `http://127.0.0.1:${port}/mcp`, ...CLIENT };
  const site = await startSite(port, { issuers: [issuer], apps: { ...common.apps, personal } }, async (page) => {
    await page.getByText("Continue with").click();
    await provider.signIn(page);
  });
  providers.push([name, provider, site]);
}

testClients("a key", byKey);

test("a client that is given localhost for 127.0.0.1 signs in", async () => {
  assert.ok(await echoes(await connectV2(byKey.url.replace("127.0.0.1", "localhost"), new Credentials(byKey))));
});

test("Gitea, as plain OAuth, lets in the members of an organization", async () => {
  const port = await freePort();
  const host = await startCodeHost(`http://127.0.0.1:${port}/console/callback`);
  const issuer = { ...host.settings, groups_claim: "organizations", require: { organizations: ["staff"] } };
  const site = await startSite(port, { issuers: [issuer] }, async (page) => {
    await page.getByText("Continue with").click();
    await host.signIn(page);
  });
  const credentials = new Credentials(site);
  assert.ok(await echoes(await connectV2(site.url, credentials)));
  credentials.saveTokens(await refresh(site.url, credentials));
  assert.equal(await statusAt(site.url, credentials), 200);
  await host.leave();
  assert.match(JSON.stringify(await refresh(site.url, credentials)), /invalid_grant.*none of the required values/);
});

test("an issuer's user follows a connect link, keeps a form over a sign-in, and is asked for an account after signing out", async () => {
  const [, provider, site] = providers[0];
  const { command, args } = mullion(site.path, "secret", "set", "personal", "token", "--as", "analyst");
  execFileSync(command, args, { input: "the token that lists the tools" });
  const client = await connectV2(site.url, new Credentials(site));
  const link = await until("the app has tools, and asks for a token", async () => {
    const refusal = await client.callTool({ name: "personal_echo", arguments: { message: "hi" } }).then(JSON.stringify, String);
    return /http:[^\s"]+\/connect\/[\w-]+/.exec(refusal)?.[0];
  });
  const page = await open(link);
  assert.doesNotMatch(await page.locator("main").innerText(), /key/);
  await site.signIn(page);
  await page.getByLabel("token").fill("the person's own token");
  await page.getByRole("button", { name: "Save" }).click();
  await page.getByText("Connected to personal").waitFor();

  await page.goto(new URL("/console/call?tool=demo_echo", site.url).href);
  await page.getByLabel("Arguments as JSON").fill('{\n"message": "typed before"}');
  const [session] = await site.run<{ id: string }[]>("grant", "list");
  await site.run("grant", "revoke", session.id);
  await page.getByRole("button", { name: "Send the JSON" }).click();
  await page.getByText("Continue with").click();
  await page.getByRole("button", { name: "Send it now" }).click();
  await page.getByText("Echo: typed before").first().waitFor();

  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("Continue with").click();
  await provider.signIn(page);
  await page.getByRole("button", { name: "Sign out" }).waitFor();
  await page.close();
});

test("the console of a server that asks for no key lets its user in", async () => {
  const page = await open(new URL("/console", (await serve({ users: { analyst: {} } }, "--as", "analyst")).url));
  await page.getByRole("button", { name: "Continue as analyst" }).click();
  await page.getByRole("heading", { name: "My tools" }).waitFor();
  await page.close();
});

for (const [name, provider, site] of providers) {
  testClients(name, site);

  test(`the console signs in at ${name}, and shows the person by name`, async () => {
    const page = await open(new URL("/console/sessions", site.url));
    await site.signIn(page);
    await page.getByText("this browser").waitFor();
    assert.match(await page.locator("body").innerText(), new RegExp(`${NAME}.*Interop`, "s"));
    await page.close();
  });

  test(`a grant follows the groups at ${name}, and ends with the sign-in there`, async () => {
    const credentials = new Credentials(site);
    const client = await connectV2(site.url, credentials);
    for (const [groups, isAllowed] of [[["visitors"], false], [["staff", "visitors"], true], [[], false]] as const) {
      await provider.setGroups([...groups]);
      credentials.spoil();
      assert.equal(await echoes(client), isAllowed, `${groups}`);
    }
    await provider.setGroups();
    assert.equal((await refresh(site.url, credentials)).error, "invalid_grant");
    assert.equal(await statusAt(site.url, credentials), 401);
  });
}

async function refresh(url: string, { saved }: Credentials): Promise<v2.OAuthTokens & { error?: string }> {
  const { client_id, client_secret } = saved.client!;
  const fields = { client_id, client_secret: client_secret!, grant_type: "refresh_token", refresh_token: saved.tokens!.refresh_token! };
  return (await fetch(new URL("/oauth/token", url), { method: "POST", body: new URLSearchParams(fields) })).json() as Promise<v2.OAuthTokens>;
}

async function statusAt(url: string, { saved }: Credentials): Promise<number> {
  const headers = { authorization: `Bearer ${saved.tokens!.access_token}`, "content-type": "application/json", accept: "application/json, text/event-stream" };
  const params = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: IDENTITY };
  return (await fetch(url, { method: "POST", headers, body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params }) })).status;
}

test("a grant works on every replica and after a restart, and its end reaches them all", async () => {
  const [postgres, host] = [await startPostgres(), `127.0.0.1:${await freePort()}`];
  const server = { authorization_server: true, public_url: `http://${host}`, secret: "a secret that the two replicas share" };
  const first = await serve({ ...common, server: { ...server, listen: host, store: storeAt(postgres.port) } });
  const second = await startReplica({ ...common, server }, postgres.port);
  const credentials = new Credentials({ signIn: withKey });
  await connectV2(first.url, credentials);
  await second.server.stop();
  await second.restart();
  const urls = [first.url, second.server.url];
  assert.equal(await statusAt(urls[1], credentials), 200);

  const spent = credentials.saved.tokens;
  for (let round = 0; round < 5; round++) {
    const [one, other] = await Promise.all(urls.map((url) => refresh(url, credentials)));
    assert.ok(one.refresh_token && one.refresh_token === other.refresh_token);
    credentials.saveTokens(other);
  }
  const current = credentials.saved.tokens!;
  credentials.saveTokens(spent!);
  assert.equal((await refresh(urls[0], credentials)).error, "invalid_grant");
  credentials.saveTokens(current);
  await until("the other replica refuses the token", async () => (await statusAt(urls[1], credentials)) === 401);
});

test("no token of Mullion's own reaches an upstream, or the server that exchanges tokens for it", async () => {
  const [issuer, upstream] = await Promise.all([startTokenIssuer(), startUpstream("authorization")]);
  const oauth = { grant: "token_exchange", issuer: issuer.url, ...EXCHANGE_CLIENT };
  const apps = { tracker: { url: upstream.url, forward_identity: true, oauth, bind: { "*": ["staff"] } } };
  const site = await startSite(0, { apps }, withKey);
  issuer.trustedGateway = new URL(site.url).origin;
  const client = await connectV2(site.url, new Credentials(site));
  assert.match(JSON.stringify(await client.callTool({ name: "tracker_whoami", arguments: {} })), /sub[\\":]+analyst/);
  const seen = JSON.stringify([upstream.received, issuer.requests]);
  assert.ok(!seen.includes(KEY));
  assert.doesNotMatch(seen, /mullion_(access|grant)_/);
});

test("a grant that was made over TLS is exported with no token, works after an import, and ends with its user", async () => {
  const folder = scratch();
  const [tls_cert, tls_key, file] = ["cert.pem", "key.pem", "export"].map((name) => join(folder, name));
  const subject = ["-subj", "/CN=Interop", "-addext", "subjectAltName=DNS:localhost"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", tls_key, "-out", tls_cert, ...subject], { stdio: "pipe" });
  setDefaultCACertificates([readFileSync(tls_cert, "utf8")]);
  const [port, secret] = [await freePort(), "a secret that outlasts the first store"];
  const site = await startSite(port, { server: { tls_cert, tls_key, secret, public_url: `https://localhost:${port}` } }, withKey);
  const { command, args } = mullion(site.path, "key", "create", "temporary");
  const key = execFileSync(command, args, { encoding: "utf8", stdio: "pipe" }).trim();
  const credentials = new Credentials({ signIn: (page) => withKey(page, key) });
  await connectV2(`https://localhost:${port}/mcp`, credentials);

  await site.run("store", "export", file);
  assert.ok(!readFileSync(file, "utf8").includes(credentials.saved.tokens!.refresh_token!.split("_").at(-2)!));
  const server = { secret, store: `sqlite:${join(folder, "restored.db")}` };
  const importing = mullion(writeConfig({ server }), "store", "import", file);
  execFileSync(importing.command, importing.args, { stdio: "pipe" });
  const restored = await startSite(0, { server }, withKey);
  assert.equal(await statusAt(restored.url, credentials), 401, "the token is for another endpoint");
  credentials.saveTokens(await refresh(restored.url, credentials));
  assert.equal(await statusAt(restored.url, credentials), 200);

  await restored.run("user", "remove", "temporary");
  await until("the token is refused", async () => (await statusAt(restored.url, credentials)) === 401);
  assert.equal((await refresh(restored.url, credentials)).error, "invalid_grant");
});

test("the conformance suite's scenarios for authorization servers pass", async () => {
  const [results, port, { origin }] = [scratch(), await freePort(), new URL(byKey.url)];
  const body = JSON.stringify({ client_name: "Interop", redirect_uris: ["http://127.0.0.1/callback"] });
  const { client_id } = (await (await fetch(`${origin}/oauth/register`, { method: "POST", body })).json()) as { client_id: string };
  const options = ["--url", origin, "--client-id", client_id, "--resource", byKey.url, "--port", `${port}`, "--output-dir", results];
  const suite = spawn("conformance", ["authorization", ...options], { stdio: ["ignore", "pipe", "inherit"] });
  const exit = once(suite, "exit");
  for await (const line of createInterface(suite.stdout)) {
    if (line.startsWith(`${origin}/oauth/authorize`)) await allow(byKey, line);
  }
  const checks = globSync(join(results, "**/checks.json")).flatMap((path) => readJson<{ id: string; status: string }[]>(path));
  assert.deepEqual(checks.filter((check) => check.status !== "SUCCESS"), []);
  assert.ok(checks.some((check) => check.id === "authorization-code-grant"));
  assert.deepEqual(await exit, [0, null]);
});
