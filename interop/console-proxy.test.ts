/** The console in Chromium, behind nginx with TLS, on two replicas that take turns. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { setDefaultCACertificates } from "node:tls";
import axe from "axe-core";
import { chromium, type Page } from "playwright-core";
import { call, startProxy, startReplica, succeeds } from "./replicas-cluster.ts";
import { freePort, startPostgres } from "./replicas-postgres.ts";
import { connectV2 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { serve } from "./support/servers.ts";
import { PATIENCE_MS, until } from "./support/wait.ts";

const folder = scratch();
const tls = { certificate: join(folder, "site.pem"), key: join(folder, "site.key") };
const newKey = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", tls.key];
const names = ["-subj", "/CN=site", "-addext", "subjectAltName=IP:127.0.0.1"];
execFileSync("openssl", ["req", "-x509", ...newKey, ...names, "-out", tls.certificate], { stdio: "pipe" });
setDefaultCACertificates([readFileSync(tls.certificate, "utf8")]);

// A service that takes one secret, and answers 401 to any other.
const tracker = await serve({
  users: { member: { key: "the-right-secret" } },
  apps: { notes: { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: join(scratch(), "notes") }, bind: { "*": ["member"] } } },
});
const [port, postgres] = [await freePort(), await startPostgres()];
const site = `https://127.0.0.1:${port}`;
const config = {
  server: { public_url: site, admins: ["operator"] },
  users: { operator: { key: "operator-key" } },
  groups: { staff: ["operator"] },
  apps: {
    demo: { command: "mcp-server-everything", tenants: ["default", "acme"], bind: { "*": ["staff"] } },
    tracker: { url: tracker.url, secrets: { token: { header: "Authorization", prefix: "Bearer " } }, bind: { "*": ["staff"] } },
  },
};
const replicas = [await startReplica(config, postgres.port), await startReplica(config, postgres.port)];
await startProxy(replicas, { port, tls });

const browser = await chromium.launch({ executablePath: execFileSync("which", ["chromium"], { encoding: "utf8" }).trim() });
after(() => browser.close());
const context = await browser.newContext({ baseURL: site, ignoreHTTPSErrors: true });
context.setDefaultTimeout(PATIENCE_MS);
const page: Page = await context.newPage();
const answering = new Set<string>();
page.on("response", (response) => answering.add(response.headers()["x-replica"]));

const press = (name: string): Promise<void> => page.getByRole("button", { name, exact: true }).click();
const shows = (text: string): Promise<void> => page.getByText(text).first().waitFor();

await page.goto("/console");
await page.getByLabel("Key").fill("operator-key");
await page.keyboard.press("Enter");
await page.waitForURL("**/console/apps");

async function assertAccessible(): Promise<void> {
  await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    assert.deepEqual(await page.evaluate("axe.run({ preload: false }).then((it) => it.violations.map(({ id }) => id))"), []);
  }
}

/** Whether each replica, asked directly, lets the key call the tool. */
const echoes = (key: string): Promise<boolean[]> =>
  Promise.all(replicas.map(({ server }) => succeeds(connectV2({ url: server.url, key }).then((it) => call(it, "demo_echo", { message: "hi" })))));

test("a person is added to a tenant, denied a tool and off-boarded, on every replica", async () => {
  await page.goto("/console/people/new");
  await page.getByLabel("User id").fill("analyst");
  await page.getByLabel("Tenant").fill("acme");
  await page.getByLabel("Groups").fill("staff");
  await press("Add");
  const key = (await page.locator(".secret").textContent())!;
  const becomes = (what: string, isAllowed: boolean): Promise<boolean> => until(what, async () => (await echoes(key)).every((it) => it === isAllowed));
  await becomes("the key works", true);

  await page.goto("/console/rules/deny?who=analyst&app=demo&tools=echo");
  await press("Preview");
  await shows("demo_echo");
  await press("Save");
  await shows("The deny is saved.");
  await becomes("the deny bites", false);
  await page.getByRole("link", { name: "Remove rule" }).click();
  await press("Remove");
  await becomes("the deny is gone", true);

  await page.goto("/console/people/show?id=analyst");
  await page.getByRole("link", { name: "Off-board" }).click();
  await press("Off-board");
  await shows("analyst has no access any more");
  await becomes("the key is refused", false);
  assert.equal([...answering].filter(Boolean).length, 2);
  assert.ok((await context.cookies()).every(({ secure, httpOnly }) => secure && httpOnly));
});

test("a tool's question is answered, whichever replica holds the call", async () => {
  await page.goto("/console/call?tool=demo_trigger-elicitation-request");
  await press("Call");
  await page.getByLabel("name", { exact: true }).fill("Planted name");
  await press("Accept");
  await page.locator("#result").getByText("Planted name").first().waitFor();

  await page.goto("/console/call?tool=demo_get-tiny-image");
  await press("Call");
  await page.locator("#result img").waitFor();
  assert.equal(await page.evaluate("document.querySelector('#result img').decode().then(() => true)"), true);
});

test("a double click and reloads make one call", async () => {
  await page.goto("/console/call?tool=demo_trigger-long-running-operation");
  await page.getByLabel("duration").fill("0.7");
  await page.getByRole("button", { name: "Call", exact: true }).dblclick();
  await shows("Long running operation completed");
  for (const _ of replicas) {
    await page.reload();
    await shows("Long running operation completed");
  }
  const calls = async (): Promise<string[]> =>
    (await (await context.request.get("/console/activity/export?format=jsonl&action=trigger-long*")).text()).split("\n").filter(Boolean);
  await until("the call is recorded", async () => (await calls()).length > 0);
  assert.equal((await calls()).length, 1);
});

test("Restart starts the app's process anew on every replica", async () => {
  const starts = (): number[] => replicas.map(({ server }) => server.log().split("Starting default (STDIO) server").length);
  const before = starts();
  await page.goto("/console/apps/demo");
  await shows("Starting default (STDIO) server");
  await press("Restart");
  await until("both have restarted it", () => starts().every((count, index) => count > before[index]));
});

test("a wrong secret is refused on the connect page, which offers another try and then the way back", async () => {
  await page.goto("/console/connections");
  await page.getByRole("link", { name: "Connect tracker" }).click();
  await assertAccessible();
  await page.getByLabel("Your token").fill("a-wrong-secret");
  await press("Save");
  await shows("does not accept what you entered");
  await assertAccessible();
  await page.getByLabel("Your token").fill("the-right-secret");
  await press("Save");
  await shows("Connected to tracker");
  await assertAccessible();
  await page.getByRole("link", { name: "Your connections" }).click();
  await shows("This account lists the app's tools for everyone.");
  await press("Disconnect tracker");
  await shows("Everyone loses tracker");
});
