/** The console's sessions, with a real issuer and two replicas on PostgreSQL. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { Browser, listen, type Page, startIssuer } from "./company-oauth.ts";
import { call, startReplica, succeeds } from "./replicas-cluster.ts";
import { freePort, startPostgres, storeAt } from "./replicas-postgres.ts";
import { connectV2 } from "./support/clients.ts";
import { serve } from "./support/servers.ts";

const SECRET = "a secret that the two replicas share";
const site = `http://127.0.0.1:${await freePort()}`;
const url = `${site}/mcp`;
const editorCallback = await listen(() => (_, response) => response.end());

const groups = { employee: ["staff"], agency: ["staff", "contractors"], mover: ["staff"] };
const issuer = await startIssuer(
  groups,
  [
    { client_id: "console", client_secret: SECRET, redirect_uris: [`${site}/console/callback`] },
    { client_id: "editor", client_secret: SECRET, redirect_uris: [editorCallback] },
  ],
  { employee: [], agency: ["staff"], mover: ["staff"] },
);
const postgres = await startPostgres();
const config = {
  server: { secret: SECRET, public_url: site },
  // With no `scopes`, only the `resource` parameter gets the console a JWT from this issuer.
  issuers: [{ url: issuer.url, audience: url, client_id: "console", client_secret: SECRET }],
  groups: { staff: [], contractors: [] },
  apps: { demo: { command: "mcp-server-everything", bind: { "*": ["staff"] } } },
  deny: [{ who: "group:contractors", app: "demo", tools: ["echo"] }],
};
await serve({ ...config, server: { ...config.server, listen: new URL(site).host, store: storeAt(postgres.port) } });

async function signIn(account: string): Promise<Browser> {
  const browser = new Browser(account);
  const page = await browser.open(`${site}/console/sign-in/issuer?url=${issuer.url}`);
  assert.equal(page.url.pathname, "/console/tools", page.text);
  return browser;
}

const csrfOf = (page: Page): string => /name="csrf" value="([^"]+)"/.exec(page.text)![1];

async function consoleEchoes(browser: Browser): Promise<boolean> {
  const form = await browser.open(`${site}/console/call?tool=demo_echo`);
  const once = /name="once" value="([^"]+)"/.exec(form.text)![1];
  return /Echo: hi/.test((await browser.open(form.url, { csrf: csrfOf(form), once, arguments: '{"message": "hi"}' })).text);
}

/** Gets a new access token, as an MCP client would, and calls with it. */
async function clientEchoes(account: string): Promise<boolean> {
  const common = { client_id: "editor", redirect_uri: editorCallback, resource: url };
  const query = new URLSearchParams({ ...common, response_type: "code", scope: "mcp" });
  const code = (await new Browser(account).open(`${issuer.url}/auth?${query}`)).url.searchParams.get("code")!;
  const body = new URLSearchParams({ ...common, client_secret: SECRET, grant_type: "authorization_code", code });
  const tokens = (await (await fetch(`${issuer.url}/token`, { method: "POST", body })).json()) as { access_token: string };
  return succeeds(call(await connectV2({ url, key: tokens.access_token }), "demo_echo", { message: "hi" }));
}

test("Try runs what the client may run, whatever the ID token says", async () => {
  for (const [account, isAllowed] of [["employee", true], ["agency", false]] as const) {
    assert.deepEqual([await consoleEchoes(await signIn(account)), await clientEchoes(account)], [isAllowed, isAllowed]);
  }
});

test("a session ends once the client shows that its user has joined a denied group", async () => {
  const browser = await signIn("mover");
  assert.ok(await consoleEchoes(browser));
  groups.mover.push("contractors");
  assert.equal(await clientEchoes("mover"), false);
  assert.match((await browser.open(`${site}/console/tools`)).text, /other groups or tenants/);
  assert.equal((await browser.open(`${site}/console/tools`)).url.pathname, "/console/sign-in");
  await browser.open(`${site}/console/sign-in/issuer?url=${issuer.url}`);
  assert.equal(await consoleEchoes(browser), false);
});

test("signing out ends a copy of the cookie on another replica, and after its restart", async () => {
  const other = await startReplica(config, postgres.port);
  const [leaves, stays] = [await signIn("employee"), await signIn("employee")];
  const cookies = [leaves, stays].map((browser) => browser.cookieFor(new URL(site)));
  const status = async (cookie: string): Promise<number> =>
    (await fetch(`http://127.0.0.1:${other.port}/console/tools`, { headers: { cookie }, redirect: "manual" })).status;
  assert.deepEqual(await Promise.all(cookies.map(status)), [200, 200]);

  await leaves.open(`${site}/console/sign-out`, { csrf: csrfOf(await leaves.open(`${site}/console`)) });
  assert.deepEqual(await Promise.all(cookies.map(status)), [303, 200]);
  await other.server.stop();
  await other.restart();
  assert.deepEqual(await Promise.all(cookies.map(status)), [303, 200]);
});
