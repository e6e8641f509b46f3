/** Real servers that need no account and no network, each with calls that succeed and calls that fail. */

import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { mcp1 } from "./files.ts";
import type { ListedServer } from "./servers.ts";

export interface RealServer extends ListedServer {
  /** Fills the server's empty folder. */
  prepare?(): void;
  calls: [tool: string, input?: object][];
  /** Calls that break the tool's schema. Whoever refuses them first does so in its own words. */
  invalid: [tool: string, input: object][];
  prompts?: [name: string, input?: Record<string, string>][];
  resources?: string[];
}

const TEXT = 'naïve "text" 🪟\n\ttwo\\lines';

/** The servers, which keep their state in `folder`. */
export function realServers(folder: string): Record<string, RealServer> {
  const file = join(folder, "a b.txt");
  const repo_path = folder;
  const thought = { thought: TEXT, nextThoughtNeeded: true, thoughtNumber: 1, totalThoughts: 2 };
  const hash = (text: string): string => createHash("sha256").update(text).digest("hex");
  const edit = { path: file, file_hash: hash("one\ntwo\n") };
  const patch = { line_start: 2, line_end: 2, contents: `${TEXT}\n`, range_hash: hash("two\n") };
  const read = { files: [{ file_path: file, ranges: [{ start: 1, end: null }] }] };
  return {
    everything: {
      command: "mcp-server-everything",
      args: [],
      calls: [
        ["echo", { message: TEXT }],
        ["echo", { message: "" }],
        ["get-sum", { a: 0.1, b: 1e21 }],
        ["get-tiny-image"],
        ["get-annotated-message", { messageType: "error", includeImage: true }],
        ["get-resource-links", { count: 2 }],
        ["get-structured-content", { location: "Chicago" }],
        ["trigger-long-running-operation", { duration: 0.1, steps: 2 }],
      ],
      invalid: [["get-structured-content", { location: "Atlantis" }]],
      prompts: [["simple-prompt"], ["args-prompt", { city: TEXT }], ["args-prompt", {}]],
      resources: ["demo://resource/static/document/features.md"],
    },
    filesystem: {
      command: "mcp-server-filesystem",
      args: [folder],
      calls: [
        ["write_file", { path: file, content: TEXT.repeat(200) }],
        ["edit_file", { path: file, edits: [{ oldText: "two", newText: "three" }], dryRun: true }],
        ["read_text_file", { path: file, head: 3 }],
        ["read_multiple_files", { paths: [file, join(folder, "missing")] }],
        ["read_text_file", { path: join(folder, "missing") }],
        ["directory_tree", { path: folder }],
        ["list_allowed_directories"],
      ],
      invalid: [["write_file", { path: file }]],
    },
    memory: {
      command: "mcp-server-memory",
      args: [],
      env: { MEMORY_FILE_PATH: join(folder, "memory.jsonl") },
      calls: [
        ["create_entities", { entities: [{ name: TEXT, entityType: "note", observations: [] }] }],
        ["add_observations", { observations: [{ entityName: TEXT, contents: ["kept"] }] }],
        ["add_observations", { observations: [{ entityName: "missing", contents: [] }] }],
        ["search_nodes", { query: "KEPT" }],
        ["delete_entities", { entityNames: [TEXT] }],
        ["read_graph"],
      ],
      invalid: [["create_entities", { entities: [{ name: "bare" }] }]],
    },
    thinking: {
      command: "mcp-server-sequential-thinking",
      args: [],
      calls: [
        ["sequentialthinking", thought],
        ["sequentialthinking", { ...thought, thoughtNumber: "2", nextThoughtNeeded: "false" }],
        ["sequentialthinking", { ...thought, branchFromThought: 1, branchId: "b" }],
      ],
      invalid: [["sequentialthinking", { ...thought, thoughtNumber: 0 }]],
    },
    scenarios: {
      command: "mcp-scenario-modeler-server",
      args: ["--stdio"],
      calls: [
        ["get-scenario-data"],
        [
          "get-scenario-data",
          { customInputs: { startingMRR: 1e3, monthlyGrowthRate: 7.5, monthlyChurnRate: 1, grossMargin: 80, fixedCosts: 0 } },
        ],
      ],
      invalid: [["get-scenario-data", { customInputs: {} }]],
      resources: ["ui://scenario-modeler/mcp-app.html"],
    },
    eslint: {
      command: process.execPath,
      args: [join(import.meta.dirname, "../node_modules/@eslint/mcp/src/mcp-cli.js")],
      cwd: folder,
      prepare() {
        writeFileSync(join(folder, "eslint.config.mjs"), 'export default [{ rules: { "no-var": "error" } }];');
        writeFileSync(join(folder, "a.js"), "var a = 1;\n");
      },
      calls: [
        ["lint-files", { filePaths: [join(folder, "a.js")] }],
        ["lint-files", { filePaths: [join(folder, "missing.js")] }],
      ],
      invalid: [["lint-files", { filePaths: [] }]],
    },
    hello: {
      command: "mcp-hello-world",
      args: [],
      calls: [["echo", { message: TEXT }], ["add", { a: -1, b: 2 ** 53 }], ["debug"]],
      invalid: [["add", { a: 1 }]],
      prompts: [["helpful-assistant"]],
      resources: ["hello://world", "greeting://agent"],
    },
    git: {
      command: "mcp-server-git",
      args: ["--repository", folder],
      prepare() {
        execFileSync("git", ["init", "--quiet", "--initial-branch", "main", folder]);
        writeFileSync(file, TEXT);
      },
      calls: [
        ["git_status", { repo_path }],
        ["git_add", { repo_path, files: [file] }],
        ["git_diff_staged", { repo_path, context_lines: 1 }],
        ["git_branch", { repo_path, branch_type: "local", contains: null }],
        ["git_checkout", { repo_path, branch_name: "missing" }],
      ],
      invalid: [["git_add", { repo_path }]],
    },
    time: {
      command: "mcp-server-time",
      args: ["--local-timezone", "UTC"],
      calls: [
        ["convert_time", { source_timezone: "UTC", time: "12:00", target_timezone: "Asia/Kathmandu" }],
        ["convert_time", { source_timezone: "UTC", time: "25:00", target_timezone: "UTC" }],
        ["get_current_time", { timezone: "Nowhere/Land" }],
      ],
      invalid: [["get_current_time", {}]],
    },
    sqlite: {
      command: mcp1("mcp-server-sqlite"),
      args: ["--db-path", join(folder, "data.db")],
      calls: [
        ["create_table", { query: "CREATE TABLE t (n INTEGER, s TEXT)" }],
        ["write_query", { query: `INSERT INTO t VALUES (9223372036854775807, '${TEXT}')` }],
        ["read_query", { query: "SELECT * FROM t" }],
        ["read_query", { query: "SELECT * FROM missing" }],
        ["list_tables"],
        ["append_insight", { insight: TEXT }],
      ],
      invalid: [["describe_table", {}]],
      prompts: [["mcp-demo", { topic: "windows" }], ["mcp-demo", {}]],
      resources: ["memo://insights"],
    },
    duckdb: {
      command: mcp1("mcp-server-duckdb"),
      args: ["--db-path", join(folder, "data.duckdb")],
      calls: [
        ["query", { query: "CREATE TABLE t AS SELECT * FROM range(100)" }],
        ["query", { query: "SELECT sum(range), list(range ORDER BY range) FROM t" }],
        ["query", { query: "SELEC" }],
      ],
      invalid: [["query", {}]],
    },
    calculator: {
      command: mcp1("mcp-server-calculator"),
      args: [],
      calls: [
        ["calculate", { expression: "2 ** 200" }],
        ["calculate", { expression: "1 / 0" }],
      ],
      invalid: [["calculate", {}]],
    },
    editor: {
      command: mcp1("mcp-text-editor"),
      args: [],
      prepare: () => writeFileSync(file, "one\ntwo\n"),
      calls: [
        ["get_text_file_contents", read],
        ["edit_text_file_contents", { files: [{ ...edit, patches: [patch] }] }],
        ["edit_text_file_contents", { files: [{ ...edit, patches: [patch] }] }],
        ["get_text_file_contents", read],
      ],
      invalid: [["get_text_file_contents", { files: [{ file_path: file }] }]],
    },
  };
}
