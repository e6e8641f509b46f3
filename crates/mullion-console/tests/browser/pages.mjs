// Run by tests/it/chromium.rs, which serves the consoles.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { after, test } from "node:test";
import axe from "axe-core";
import { chromium } from "playwright-core";

const { COMPANY_LINK, GIANT_LINK, SIGN_OUT_LINKS, SCREENSHOTS, PATH } = process.env;
const executablePath = PATH.split(delimiter).map((folder) => join(folder, "chromium")).find(existsSync);
assert.ok(executablePath, "chromium is on PATH");
const browser = await chromium.launch({ executablePath });
after(() => browser.close());

const WIDE = { width: 1360, height: 920 };
const NARROW = { width: 375, height: 740 };
const PAGES = {
  apps: "apps",
  app: "apps/files",
  diff: "apps/wiki",
  consent: "apps/exports",
  access: "access?who=group:contractors&cell=files:writer#chosen",
  actions: "access?app=repos",
  "view-as": "view-as?user=support-bot",
  activity: "activity",
  approvals: "approvals",
  tools: "tools?form=grouped",
  call: "call?tool=files_read_file",
  connections: "connections",
  client: "client",
  sessions: "sessions",
  grants: "grants",
};

// Opens `start`, and fails on a script's error, a breach of the content policy, a dialog or an outside request.
async function visit(start, options, steps) {
  const context = await browser.newContext({ viewport: WIDE, ...options });
  context.setDefaultTimeout(120_000);
  const page = await context.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("dialog", (dialog) => faults.push("a dialog opened") && dialog.dismiss());
  page.on("request", (request) => /^http:\/\/(127\.0\.0\.1|localhost):/.test(request.url()) || faults.push(request.url()));
  await page.goto(start);
  await steps(page, (path) => page.goto(new URL(`/console/${path}`, start).href));
  await context.close();
  assert.deepEqual(faults, []);
}

// Takes a screenshot, and gives what is wrong with the page's layout and accessibility.
async function inspect(page, name) {
  await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), caret: "initial", fullPage: page.viewportSize().width === NARROW.width });
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => axe.run({ preload: false, resultTypes: ["violations"] }));
  const flaws = violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`);
  const overflows = await page.evaluate(() => {
    const isCut = (card) => card.scrollWidth > card.clientWidth;
    return [document.documentElement, ...document.querySelectorAll(".card")].some(isCut);
  });
  if (overflows) flaws.push(`${name}: wider than the window`);
  const hidesChoice = await page.evaluate(() => {
    const [cell, panel] = ["#chosen", ".why"].map((it) => document.querySelector(it)?.getBoundingClientRect());
    return cell?.bottom > panel?.top;
  });
  if (hidesChoice) flaws.push(`${name}: the explanation covers its cell`);
  return flaws;
}

const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

async function tabTo(page, label) {
  for (let presses = 0; presses < 60; presses++) {
    await page.keyboard.press("Tab");
    if ((await focused(page)).startsWith(label)) return;
  }
  assert.fail(`Tab does not reach ${label}`);
}

// Signing out ends a link, so each look has its own.
const signOutLinks = SIGN_OUT_LINKS.split(" ");
const looks = { light: {}, dark: { colorScheme: "dark" }, narrow: { viewport: NARROW } };
for (const [look, options] of Object.entries(looks)) {
  test(`each page is accessible and fits: ${look}`, () =>
    visit(signOutLinks.pop(), options, async (page, go) => {
      const flaws = [];
      for (const [name, path] of Object.entries(PAGES)) {
        await go(path);
        flaws.push(...(await inspect(page, `${name}-${look}`)));
      }
      await page.getByRole("button", { name: "Sign out" }).click();
      await page.getByLabel("Key").waitFor();
      assert.deepEqual([...flaws, ...(await inspect(page, `sign-in-${look}`))], []);
    }));
}

test("a link leaves nothing in the address bar, the history or a script's reach", () =>
  visit(COMPANY_LINK, {}, async (page) => {
    assert.equal(page.url(), new URL("/console/apps", COMPANY_LINK).href);
    assert.equal(await page.evaluate(() => document.cookie), "");
    await page.goBack();
    assert.equal(page.url(), "about:blank");
  }));

test("the keyboard alone signs in, and asks a cell why", () =>
  visit(new URL("/console/access", COMPANY_LINK).href, {}, async (page) => {
    await page.locator("[name=key]:focus").waitFor();
    await page.keyboard.type("platform-admin-key\n");
    await page.waitForURL("**/console/access");
    await tabTo(page, "analytics, billing:reader");
    for (const key of ["Down", "Down", "Down", "Right"]) await page.keyboard.press(`Arrow${key}`);
    assert.equal(await focused(page), "finance, billing:writer: 2 of 2 actions offered");
    await page.keyboard.press("Enter");
    await page.getByText("app:billing:writer is bound to group:finance").waitFor();
    await page.locator("#chosen:focus").waitFor();
    await page.waitForLoadState();
    await page.keyboard.press("Tab");
    assert.equal(await page.locator(".matrix :focus").count(), 0);
  }));

test("with no JavaScript, an administrator binds a role and removes it", () =>
  visit(COMPANY_LINK, { javaScriptEnabled: false }, async (page) => {
    await page.getByRole("link", { name: "deploy" }).click();
    await page.getByLabel("Named").fill("sales");
    await page.getByRole("button", { name: "Bind" }).click();
    await page.getByRole("button", { name: "Remove reader from group:sales" }).click();
    await page.getByText("The binding is removed.").waitFor();
    assert.equal(await page.getByText("group:sales").count(), 0);
  }));

test("a user of an issuer signs in, tries a tool and copies a snippet", () =>
  visit(new URL("/console", COMPANY_LINK).href, { permissions: ["clipboard-read", "clipboard-write"] }, async (page, go) => {
    await page.getByRole("link", { name: "Continue with" }).click();
    await page.getByRole("link", { name: "Try crm_get_customer" }).click();
    await page.getByLabel("Arguments").fill('{"id":"c_42"}');
    await page.getByRole("button", { name: "Call" }).click();
    await page.getByText('#u1 sent {"id":"c_42"}').waitFor();
    assert.deepEqual(await inspect(page, "result"), []);
    await go("client");
    await page.getByRole("button", { name: "Copy" }).first().click();
    await page.getByText("Copied").waitFor();
    assert.equal(await page.evaluate(() => navigator.clipboard.readText()), new URL("/mcp", COMPANY_LINK).href);
  }));

test("1,000 apps and 10,000 groups are paged and searched", () =>
  visit(GIANT_LINK, {}, async (page, go) => {
    await page.getByRole("link", { name: "Next apps" }).click();
    await page.getByText("51–100 of 1,000 apps").waitFor();
    await go("access");
    assert.deepEqual(await inspect(page, "giant"), []);
    await page.getByLabel("Name").fill("team-00777");
    await page.getByLabel("App", { exact: true }).fill("0777");
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "team-00777, app-0777:reader" }).click();
    await page.getByText("app:app-0777:reader is bound to group:team-00777").waitFor();
  }));
