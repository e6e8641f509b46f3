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
  people: "people",
  person: "people/show?id=agency-bot",
  "new-person": "people/new",
  offboard: "people/offboard?id=agency-bot",
  groups: "groups",
  group: "groups/show?name=contractors",
  rules: "rules",
  deny: "rules/deny?who=group:support&app=files&role=writer",
  guard: "rules/guard?app=billing&tools=refund_payment",
  access: "access?who=group:contractors&cell=files:writer#chosen",
  actions: "access?app=repos",
  "view-as": "view-as?user=support-bot",
  activity: "activity",
  approvals: "approvals",
  tools: "tools?form=grouped",
  call: "call?tool=lab_wipe",
  connections: "connections",
  client: "client",
  sessions: "sessions",
  grants: "grants",
};

const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();

// The pages that only a form leads to, each with the page of that form, what is done there, and the new page's words.
const ANSWERS = {
  preview: [PAGES.deny, (page) => press(page, "Preview"), "Who gains and loses what"],
  unpin: [PAGES.diff, (page) => press(page, "Unpin"), "accept these changes"],
  key: ["people/show?id=ledger-job", (page) => press(page, "Make a key"), "is not shown again"],
  question: ["call?tool=planner_plan", (page) => press(page, "Call"), "Where to?"],
  result: [PAGES.call, (page) => press(page, "Send the JSON"), "As it was sent"],
  disconnect: [PAGES.connections, (page) => press(page, "Disconnect repos"), "Everyone loses"],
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
async function inspect(page, name, isTextLarge = false) {
  if (isTextLarge) {
    await page.evaluate(() => {
      document.documentElement.style.fontSize = "200%";
      // As if the page had been opened with this text.
      document.querySelector(":target")?.scrollIntoView();
    });
  }
  await page.screenshot({ path: join(SCREENSHOTS, `${name}.png`), caret: "initial", fullPage: !page.url().includes("#") });
  const flaws = [];
  if (!isTextLarge) {
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => axe.run({ preload: false, resultTypes: ["violations"] }));
    flaws.push(...violations.map(({ id, nodes }) => `${name}: ${id} at ${nodes[0].html}`));
  }
  const cut = await page.evaluate(() => {
    const isCut = (it) => it.scrollWidth > it.clientWidth + 1 || (it.matches("button, .button") && it.scrollHeight > it.clientHeight + 1);
    const boxes = [document.documentElement, ...document.querySelectorAll(".card, .tile, button, .button")];
    return boxes.filter(isCut).map((it) => it.outerHTML.slice(0, 80));
  });
  flaws.push(...cut.map((html) => `${name}: too large for its place: ${html}`));
  const hidesChoice = await page.evaluate(() => {
    const [cell, panel] = ["#chosen", ".why"].map((it) => document.querySelector(it)?.getBoundingClientRect());
    return cell?.bottom > panel?.top;
  });
  if (hidesChoice) flaws.push(`${name}: the explanation covers its cell`);
  return flaws;
}

const focused = (page) => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);

async function tabTo(page, label) {
  for (let presses = 0; presses < 90; presses++) {
    await page.keyboard.press("Tab");
    if ((await focused(page)).startsWith(label)) return;
  }
  assert.fail(`Tab does not reach ${label}`);
}

// Signing out ends a link, so each look has its own.
const signOutLinks = SIGN_OUT_LINKS.split(" ");
const looks = { light: {}, dark: { colorScheme: "dark" }, narrow: { viewport: NARROW }, large: {} };
for (const [look, options] of Object.entries(looks)) {
  test(`each page is accessible and fits: ${look}`, () =>
    visit(signOutLinks.pop(), options, async (page, go) => {
      const flaws = [];
      for (const [name, path] of Object.entries(PAGES)) {
        await go(path);
        flaws.push(...(await inspect(page, `${name}-${look}`, look === "large")));
      }
      for (const [name, [path, act, words]] of Object.entries(ANSWERS)) {
        await go(path);
        await act(page);
        await page.getByText(words).first().waitFor();
        await page.waitForLoadState();
        flaws.push(...(await inspect(page, `${name}-${look}`, look === "large")));
      }
      await page.getByRole("button", { name: "Sign out" }).click();
      await page.getByLabel("Key").waitFor();
      assert.deepEqual([...flaws, ...(await inspect(page, `sign-in-${look}`, look === "large"))], []);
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
    assert.equal(await focused(page), "finance, billing:writer: 2 of 2 actions offered, under a guard");
    await page.keyboard.press("Enter");
    await page.getByText("app:billing:writer is bound to group:finance").first().waitFor();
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

test("the keyboard alone denies a cell's tools", () =>
  visit(COMPANY_LINK, {}, async (page, go) => {
    await go("access?q=sales&find=crm&who=group:sales&cell=crm:writer#chosen");
    for (const [label, words] of [["Deny", "It beats every role"], ["Preview", "Nothing has changed yet"], ["Save", "The deny is saved."]]) {
      await tabTo(page, label);
      await page.keyboard.press("Enter");
      await page.getByText(words).waitFor();
    }
    await page.getByRole("link", { name: "sales, crm:writer: 0 of 2 actions offered, denied" }).waitFor();
  }));

test("with no JavaScript, an administrator adds a person and a guard, answers a tool and exports the log", () =>
  visit(COMPANY_LINK, { javaScriptEnabled: false }, async (page, go) => {
    await go("people/new");
    await page.getByLabel("User id").fill("analyst");
    await page.getByLabel("Groups").fill("finance");
    await press(page, "Add");
    await page.getByRole("link", { name: "Done" }).click();
    await page.getByRole("link", { name: "Add a guard" }).click();
    await page.getByLabel("App", { exact: true }).fill("billing");
    await page.getByLabel("Argument").first().fill("id");
    await page.getByLabel("Value").first().fill("in_1, in_2");
    await press(page, "Preview");
    await press(page, "Save");
    await page.getByText('`id` must be one of "in_1", "in_2"', { exact: true }).waitFor();

    await go("call?tool=planner_plan");
    await press(page, "Call");
    await page.getByLabel("city").fill("Lyon");
    await page.getByLabel("days").fill("2");
    await press(page, "Accept");
    await page.getByLabel("text", { exact: true }).fill("The old town");
    await press(page, "Accept");
    await page.getByText("2 days in Lyon: The old town", { exact: true }).waitFor();

    await go("activity");
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name: "Export CSV" }).click()]);
    assert.equal(download.suggestedFilename(), "mullion-activity.csv");
  }));

test("a user of an issuer signs in, tries a tool and copies a snippet", () =>
  visit(new URL("/console", COMPANY_LINK).href, { permissions: ["clipboard-read", "clipboard-write"] }, async (page, go) => {
    await page.getByRole("link", { name: "Continue with" }).click();
    await page.getByRole("link", { name: "Try crm_get_customer" }).click();
    await page.getByLabel("id", { exact: true }).fill("c_42");
    await page.keyboard.press("Enter");
    await page.getByText('#u1 sent {"id":"c_42"}').waitFor();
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
    await page.getByLabel("App or action").fill("0777");
    await page.keyboard.press("Enter");
    await page.getByRole("link", { name: "team-00777, app-0777:reader" }).click();
    await page.getByText("app:app-0777:reader is bound to group:team-00777").waitFor();
  }));
