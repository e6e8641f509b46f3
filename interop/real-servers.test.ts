/** Real servers from npm and PyPI behind one gateway, listed and called by the official clients. */

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { CLIENTS, inspector, type Session, type Target } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { descendants, isRunning } from "./support/processes.ts";
import { textOf } from "./support/rpc.ts";
import { mullion, serve, writeConfig } from "./support/servers.ts";
import { type Call, callFor, type Form, FORMS, type Tool } from "./support/surface.ts";
import { until } from "./support/wait.ts";

const folder = scratch();
execFileSync("git", ["init", "--quiet", folder]);
const chromium = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();

const bind = { reader: ["everyone"], writer: ["editors"] };
const apps = {
  // Containers seldom allow Chromium's sandbox, and it is shown only a page of the test's own.
  browser: {
    command: "playwright-mcp",
    args: ["--headless", "--isolated", "--no-sandbox", "--executable-path", chromium],
    strip_prefix: "browser_",
    bind,
  },
  everything: { command: "mcp-server-everything", bind },
  files: { command: "mcp-server-filesystem", args: [folder], bind },
  git: { command: "mcp-server-git", args: ["--repository", folder], strip_prefix: "git_", bind },
  memory: { command: "mcp-server-memory", env: { MEMORY_FILE_PATH: join(scratch(), "memory.jsonl") }, bind },
  time: { command: "mcp-server-time", args: ["--local-timezone", "UTC"], bind },
};
const keys = { editor: randomUUID(), viewer: randomUUID() };
const config = {
  users: { editor: { key: keys.editor }, viewer: { key: keys.viewer } },
  groups: { editors: ["editor"], everyone: ["group:editors", "viewer"] },
  apps,
};

const gateway = await serve(config);
after(() => gateway.stop());

const overHttp = (user: keyof typeof keys, form: Form): Target => ({
  url: `${gateway.url}?form=${form}`,
  key: keys[user],
});
const overStdio = (form: Form): Target => mullion(writeConfig(config), "stdio", "--as", "editor", "--form", form);

async function listsEveryApp(session: Pick<Session, "list">, form: Form): Promise<Tool[]> {
  const tools = (await session.list()).filter((tool) => !tool.name.startsWith("mullion_"));
  const slugs = new Set(tools.map((tool) => tool.name.split("_")[0]));
  assert.deepEqual([...slugs], Object.keys(apps), gateway.log());
  assert.equal(
    tools.some((tool) => tool.name === "memory"),
    form === "grouped",
  );
  assert.equal(
    tools.some((tool) => tool.name === "files_write_file"),
    form === "flat",
  );
  return tools;
}

async function callsEveryApp(session: Pick<Session, "call">, tools: Tool[]): Promise<void> {
  async function gives(expected: string, app: string, action: string, input?: object): Promise<void> {
    const result = await session.call(callFor(tools, app, action, input));
    assert.ok(!result.isError && textOf(result).includes(expected), `${app} ${action}: ${JSON.stringify(result)}`);
  }
  const word = randomUUID();
  const path = join(folder, `${word}.txt`);
  await gives(word, "files", "write_file", { path, content: "naïve 🪟" });
  await gives("naïve 🪟", "files", "read_text_file", { path });
  await gives(word, "git", "status", { repo_path: folder });
  await gives(word, "memory", "create_entities", {
    entities: [{ name: word, entityType: "id", observations: ["kept"] }],
  });
  await gives("kept", "memory", "open_nodes", { names: [word] });
  await gives("42", "everything", "get-sum", { a: 40, b: 2 });
  await gives("T21:00", "time", "convert_time", {
    source_timezone: "UTC",
    time: "12:00",
    target_timezone: "Asia/Tokyo",
  });
  await gives(`Title: ${word}`, "browser", "navigate", { url: `data:text/html,<title>${word}</title>` });
}

/** The answer to a call that must fail, with `name` blanked so that two answers can be compared. */
async function refusal(session: Session, call: Call, name: string): Promise<string> {
  const answer = await session.call(call).then(
    (result) => (result.isError ? result : assert.fail(`${name} ran`)),
    ({ code, message, data }) => ({ code, message, data }),
  );
  return JSON.stringify(answer).replaceAll(name, "NAME");
}

for (const [turn, [client, connect]] of Object.entries(CLIENTS).entries()) {
  describe(client, () => {
    function listsAndCalls(form: Form, transport: string, target: Target): void {
      test(`lists and calls every app, ${form}, over ${transport}`, async (t) => {
        const session = await connect(target);
        t.after(session.close);
        await callsEveryApp(session, await listsEveryApp(session, form));
      });
    }
    for (const form of FORMS) listsAndCalls(form, "HTTP", overHttp("editor", form));
    // A connection over stdio starts every server, so the clients take turns at the forms.
    const form = FORMS[turn % FORMS.length];
    listsAndCalls(form, "stdio", overStdio(form));

    test("as a reader, finds no trace of writing", async (t) => {
      const editor = await CLIENTS["TypeScript 1.x"](overHttp("editor", "flat"));
      t.after(editor.close);
      const viewer = await connect(overHttp("viewer", "grouped"));
      t.after(viewer.close);

      const groups = await listsEveryApp(viewer, "grouped");
      for (const group of groups) assert.equal(group.annotations?.readOnlyHint, true, group.name);
      const files = groups.filter((group) => /^files(_|$)/.test(group.name));
      const writing = (await editor.list()).filter(
        (tool) => tool.name.startsWith("files_") && !tool.annotations?.readOnlyHint,
      );
      assert.equal(writing.length, 4);
      for (const { name } of writing) assert.ok(!JSON.stringify(files).includes(name.replace("files_", "")), name);
      assert.doesNotMatch(JSON.stringify(files.map((part) => part.inputSchema)), /"(content|edits|dryRun|source|destination)"/);

      const input = { path: join(folder, "forbidden.txt"), content: "" };
      const grouped = (action: string) => refusal(viewer, { name: "files", arguments: { action, ...input } }, action);
      const flat = (action: string) => refusal(viewer, { name: `files_${action}`, arguments: input }, action);
      assert.equal(await grouped("write_file"), await grouped("write_film"));
      assert.equal(await flat("write_file"), await flat("write_film"));
      assert.match(await flat("write_file"), /"code":-32602,.*Unknown tool: files_NAME"/);
      assert.ok(!existsSync(input.path));
    });
  });
}

describe("the Inspector", () => {
  const runs = [
    ["flat", "HTTP", "legacy"],
    ["grouped", "HTTP", "modern"],
    ["flat", "stdio", "modern"],
    ["grouped", "stdio", "legacy"],
  ] as const;
  for (const [form, transport, era] of runs) {
    test(`lists and calls, ${form}, over ${transport}, in the ${era} era`, async () => {
      const session = inspector(transport === "HTTP" ? overHttp("editor", form) : overStdio(form), era);
      const tools = await listsEveryApp(session, form);
      // Over stdio, each of its calls starts every server again.
      if (transport === "HTTP") return callsEveryApp(session, tools);
      assert.match(textOf(await session.call(callFor(tools, "everything", "get-sum", { a: 40, b: 2 }))), /42/);
    });
  }
});

test("no server or browser outlives the gateway", async () => {
  const processes = descendants(gateway.pid);
  assert.ok(processes.length >= Object.keys(apps).length);
  assert.equal(await gateway.stop(), 0);
  await until("its processes have ended", () => !processes.some(isRunning));
});
