/** One company's day on PostgreSQL: single sign-on, each user's own account upstream, and no secret left anywhere. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as v2 from "@modelcontextprotocol/client";
import { Browser, listen, startIssuer, startProtectedUpstream } from "./company-oauth.ts";
import { call, succeeds } from "./replicas-cluster.ts";
import { freePort, PASSWORD, startPostgres, storeAt } from "./replicas-postgres.ts";
import { connectV2 } from "./support/clients.ts";
import { built, scratch } from "./support/files.ts";
import { start, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const planted = [PASSWORD];
const plant = (name: string): string => planted[planted.push(`planted-${name}`) - 1];
const [ADMIN_KEY, METRICS_KEY, CONSOLE_SECRET] = ["admin-key", "metrics-key", "console-secret"].map(plant);

/** All that was shown to anyone, by where it was shown. */
const shown: [where: string, text: string][] = [];
function show(where: string, text: string): string {
  shown.push([where, text]);
  return text;
}

const site = `http://127.0.0.1:${await freePort()}`;
const url = `${site}/mcp`;
const consoleClient = { client_id: "console", client_secret: CONSOLE_SECRET, redirect_uris: [`${site}/console/callback`] };
const company = await startIssuer({ analyst: ["staff"], engineer: ["staff"], visitor: [] }, [consoleClient]);
const vendor = await startIssuer();
const postgres = await startPostgres();
const redirectUrl = await listen(() => (_, response) => response.end());
const tattler = await listen(() => (request, response) => response.writeHead(500).end(JSON.stringify(request.headers)));

const bind = { "*": ["staff"] };
const config = writeConfig({
  server: { listen: new URL(site).host, store: storeAt(postgres.port), secret: plant("server-secret-that-is-long-enough"), admins: ["admin"] },
  telemetry: { metrics_key: METRICS_KEY },
  issuers: [{ url: company.url, audience: url, scopes: ["mcp"], client_id: "console", client_secret: CONSOLE_SECRET }],
  users: { admin: { key: ADMIN_KEY } },
  groups: { staff: ["admin"] },
  apps: {
    tracker: { url: await startProtectedUpstream(vendor), oauth: { per: "user" }, bind },
    // These two repeat their secrets, and fail.
    remote: {
      url: `${tattler}/mcp?token=${plant("query")}`,
      headers: { "X-Api-Key": plant("header") },
      secrets: { token: { per: "user", header: "Authorization", prefix: "Bearer " } },
      bind,
    },
    child: {
      command: "sh",
      args: ["-c", 'echo "I was given $FIXED and $OWN" >&2'],
      env: { FIXED: plant("variable") },
      secrets: { token: { per: "tenant", env: "OWN" } },
      bind,
    },
  },
});

/** With the fullest log. `onOutput` is given each piece of standard output, and the whole of it is returned. */
async function run(args: string[], input = "", onOutput: (text: string) => unknown = () => null): Promise<string> {
  const child = spawn(built("mullion"), [...args, "-c", config], { env: { ...process.env, MULLION_LOG: "trace" } });
  let [output, log] = ["", ""];
  child.stdout.setEncoding("utf8").on("data", (text: string) => ((output += text), onOutput(text)));
  child.stderr.setEncoding("utf8").on("data", (text: string) => (log += text));
  child.stdin.end(input);
  await once(child, "close");
  show(`the log of ${args.join(" ")}`, log);
  return output;
}

const logFile = join(scratch(), "log");
const logged = 'MULLION_LOG=trace exec "$@" 2> >(tee "$0" >&2)';
const server = await start({ command: "bash", args: ["-c", logged, logFile, built("mullion"), "serve", "-c", config] });

/** The official client, given nothing but the endpoint's URL. */
async function signIn(browser: Browser): Promise<{ client: v2.Client; token: string }> {
  let [registration, tokens, discovery]: [v2.OAuthClientInformationMixed?, v2.OAuthTokens?, v2.OAuthDiscoveryState?] = [];
  let [verifier, answer] = ["", new URLSearchParams()];
  const authProvider: v2.OAuthClientProvider = {
    redirectUrl,
    clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => registration,
    saveClientInformation: (value) => void (registration = value),
    tokens: () => tokens,
    saveTokens: (value) => void (tokens = value),
    codeVerifier: () => verifier,
    saveCodeVerifier: (value) => void (verifier = value),
    discoveryState: () => discovery,
    saveDiscoveryState: (value) => void (discovery = value),
    redirectToAuthorization: async (page) => void (answer = (await browser.open(page)).url.searchParams),
  };
  const [refused, accepted] = [0, 1].map(() => new v2.StreamableHTTPClientTransport(new URL(url), { authProvider }));
  const newClient = (): v2.Client => new v2.Client({ name: "interop", version: "1" });
  await assert.rejects(newClient().connect(refused), v2.UnauthorizedError);
  await refused.finishAuth(answer);
  const client = newClient();
  await client.connect(accepted);
  return { client, token: tokens!.access_token };
}

const whoami = (client: v2.Client): Promise<string> => call(client, "tracker_whoami");
const refusal = (attempt: Promise<unknown>): Promise<string> =>
  attempt.then(
    () => assert.fail("it was not refused"),
    (error: Error) => show("an error", `${error.message} ${JSON.stringify(error)}`),
  );
const linkFor = async (client: v2.Client): Promise<string> => /http:\S+\/connect\/\S+/.exec(await refusal(whoami(client)))![0];

test("an operator's login gives a running server the app's tools", async () => {
  const logIn = (text: string): unknown => text.startsWith("http") && new Browser("operator").open(text.trim());
  assert.match(await run(["login", "tracker", "--as", "admin"], "", logIn), /Logged in to tracker for admin/);
  const admin = await connectV2({ url, key: ADMIN_KEY });
  await until("the app has started", () => succeeds(whoami(admin)));
  assert.equal(await whoami(admin), "operator");
});

test("two users sign in with the official client, and each reaches the upstream with its own token", async () => {
  const browsers = [new Browser("analyst"), new Browser("engineer")];
  const [analyst, engineer] = await Promise.all(browsers.map(signIn));

  // One shows who it is by the console's session, and the other by its token.
  await browsers[0].open(`${site}/console/sign-in/issuer?url=${company.url}`);
  assert.match((await browsers[0].open(`${site}/console/connections`)).text, /tracker[^]*not connected/);
  assert.match((await browsers[0].open(await linkFor(analyst.client), {})).text, /Connected to tracker/);
  const link = await linkFor(engineer.client);
  assert.equal((await browsers[0].open(link, {})).status, 403);
  assert.match((await browsers[1].open(link, { "mullion:key": engineer.token })).text, /Connected to tracker/);

  const answers = await Promise.all([analyst, engineer, analyst, engineer].map(({ client }) => whoami(client)));
  assert.deepEqual(answers, ["analyst", "engineer", "analyst", "engineer"]);

  const page = await browsers[0].open(`${site}/console/connections`);
  await browsers[0].open(page.url, { app: "tracker", csrf: /name="csrf" value="([^"]+)"/.exec(page.text)![1] });
  await linkFor(analyst.client);
  assert.equal(await whoami(engineer.client), "engineer");

  await run(["rule", "add", "--deny", "--who", `${company.url}#engineer`, "--app", "tracker"]);
  await until("the deny bites", async () => !(await succeeds(whoami(engineer.client))));
  assert.match(await refusal(whoami(engineer.client)), /Unknown tool/);
});

test("a user in no group is shown no app, by the endpoint or the console", async () => {
  const browser = new Browser("visitor");
  assert.match(await refusal(whoami((await signIn(browser)).client)), /Unknown tool/);
  await browser.open(`${site}/console/sign-in/issuer?url=${company.url}`);
  assert.match((await browser.open(`${site}/console/connections`)).text, /None of your apps/);
});

test("no secret is in a log, an error, a page, a metric, the audit log or a dump of the database", async () => {
  await run(["secret", "set", "remote", "token", "--as", "admin"], plant("users-own"));
  await run(["secret", "set", "child", "token"], plant("tenants-own"));
  planted.push((await run(["key", "create", "support-bot"])).trim());
  await (await connectV2({ url, key: planted.at(-1)! })).listTools();
  await refusal(connectV2({ url, key: plant("wrong-key") }));
  const admin = await connectV2({ url, key: ADMIN_KEY });
  await call(admin, "tracker_whoami", { note: plant("argument") });
  const tattled = (apps: string): boolean => /I was given/.test(apps) && /500/.test(apps);
  await until("both apps have tattled", async () => tattled(show("statuses", await call(admin, "mullion_admin_apps"))));

  const browser = new Browser("admin");
  const csrf = /name="csrf" value="([^"]+)"/.exec((await browser.open(`${site}/console`)).text)![1];
  await browser.open(`${site}/console/sign-in`, { csrf, key: ADMIN_KEY });
  for (const path of ["apps", "apps/remote", "apps/child", "access", "activity", "connections", "client"]) {
    const page = await browser.open(`${site}/console/${path}`);
    assert.deepEqual([page.status, page.url.pathname], [200, `/console/${path}`]);
    show(path, page.text);
  }
  const metrics = await fetch(`${site}/metrics`, { headers: { Authorization: `Bearer ${METRICS_KEY}` } });
  assert.match(show("the metrics", await metrics.text()), /mullion_calls_total\{app="tracker",ending="done"\}/);

  assert.equal(await server.stop(), 0);
  assert.match(show("the server's log", readFileSync(logFile, "utf8")), /I was given/);
  assert.match(show("check", await run(["check"])), /I was given/);
  assert.match(show("keys", await run(["key", "list", "--json"])), /support-bot/);
  assert.match(show("the audit log", await run(["audit", "--json", "-n", "1000"])), /#analyst/);
  assert.match(show("the dump", await postgres.dump()), /credential\.set/);
  await postgres.crash();
  await run(["key", "list"]);
  assert.match(shown.at(-1)![1], /cannot open/);

  assert.ok(company.issued.length > 0 && vendor.issued.length > 0);
  const leaks = [...planted, ...company.issued, ...vendor.issued].flatMap((secret) => {
    const forms = [secret, Buffer.from(secret).toString("hex"), Buffer.from(secret).toString("base64url").slice(0, -1)];
    const holds = (text: string): boolean => forms.some((form) => text.includes(form));
    return shown.flatMap(([where, text]) => text.split("\n").filter(holds).slice(0, 1).map((line) => `${where}: ${line}`));
  });
  assert.deepEqual(leaks, []);
});
