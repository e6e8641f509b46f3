/** Real servers get what a caller meant, and nothing that would silently do something else. */

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { peer, scratch } from "./support/files.ts";
import { post, STATELESS, textOf, type ToolResult } from "./support/rpc.ts";
import { serve } from "./support/servers.ts";
import { type Call, callFor, type Tool } from "./support/surface.ts";

const folder = scratch();
const bind = { "*": ["all"] };
const python = { command: "python3", args: [peer("typed_server.py")], bind };
const apps = {
  files: { command: "mcp-server-filesystem", args: [folder], bind },
  think: { command: "mcp-server-sequential-thinking", bind },
  typed: python,
  unchecked: { ...python, validate: false },
};
const gateway = await serve({ users: { tester: {} }, groups: { all: ["tester"] }, apps }, "--as", "tester");
after(() => gateway.stop());

async function request<T>(form: string, method: string, params?: Call): Promise<T> {
  const { result, error } = await post<T>(`${gateway.url}?form=${form}`, STATELESS, method, params);
  assert.ifError(error);
  return result!;
}

/** The text of a result. That of a tool error follows `error: `. */
async function call(form: string, params: Call): Promise<string> {
  const result = await request<ToolResult>(form, "tools/call", params);
  return `${result.isError ? "error: " : ""}${textOf(result)}`;
}

async function listed(form: string, action: string, input: object): Promise<Call> {
  return callFor((await request<{ tools: Tool[] }>(form, "tools/list")).tools, "files", action, input);
}

test("a group refuses a field of another action, and drops it if it is null", async () => {
  const path = join(folder, "grouped.txt");
  writeFileSync(path, "old");
  const write = (dryRun: true | null): Promise<Call> => listed("grouped", "write_file", { path, content: "new", dryRun });

  const refusal = await call("grouped", await write(true));
  assert.match(refusal, /^error: .*`dryRun`, which is only for edit_file.*\nSignature: files_write_file\(path: /);
  assert.equal(readFileSync(path, "utf8"), "old");

  assert.doesNotMatch(await call("grouped", await write(null)), /^error/);
  assert.equal(readFileSync(path, "utf8"), "new");
});

test("the on-demand forms refuse a guessed argument", async () => {
  const path = join(folder, "brief.txt");
  writeFileSync(path, "old");
  const input = { path, edits: [{ oldText: "old", newText: "new" }], dry_run: true };
  const calls: [string, Call][] = [
    ["brief", await listed("brief", "edit_file", input)],
    ["brief", { name: "files_edit_file", arguments: input }],
    ["search", { name: "mullion_call", arguments: { name: "files_edit_file", arguments: input } }],
  ];
  for (const [form, params] of calls) {
    assert.match(await call(form, params), /^error: .*did you mean `dryRun`.*\nSignature: files_edit_file\(/);
  }
  assert.equal(readFileSync(path, "utf8"), "old");
});

test("a number sent as a string reaches the sequential-thinking server", async () => {
  const input = { thought: "1", nextThoughtNeeded: false, thoughtNumber: "1", totalThoughts: "2", branchId: null };
  const result = JSON.parse(await call("flat", { name: "think_sequentialthinking", arguments: input }));
  assert.deepEqual([result.thoughtNumber, result.totalThoughts], [1, 2]);
});

test("a Python server decides what its patterns mean", async () => {
  const greet = (app: string, input: Call["arguments"]): Promise<string> =>
    call("flat", { name: `${app}_greet`, arguments: input });
  assert.equal(await greet("typed", { name: "Zoë", code: "fr", times: null, titles: '["Dr"]' }), "Zoë fr 1 ['Dr']");
  assert.match(await greet("typed", { name: "a b" }), /^error: Invalid arguments for typed_greet/);
  assert.match(await greet("unchecked", { name: "a b" }), /^error: .*validation error/s);
});
