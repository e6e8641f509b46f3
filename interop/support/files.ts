/** Where things are. `interop/run` sets the variables. */

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

function folderIn(variable: string): string {
  return process.env[variable] ?? assert.fail(`${variable} is not set: use interop/run`);
}

export const built = (name: string): string => join(folderIn("MULLION_BIN_DIR"), name);
export const shared = (path: string): string => join(folderIn("MULLION_SHARED"), path);
export const peer = (name: string): string => join(import.meta.dirname, "../peers", name);

/** A program of `requirements-mcp1.txt`. */
export const mcp1 = (name: string): string => join(import.meta.dirname, "../.venv-mcp1/bin", name);

export function readJson<T>(path: string): T {
  return JSON.parse(readFileSync(path, "utf8"));
}

const root = mkdtempSync(join(tmpdir(), "mullion-interop-"));
process.once("exit", () => rmSync(root, { recursive: true, force: true }));

/** A new folder, which is removed when the test file ends. */
export const scratch = (): string => mkdtempSync(join(root, "d"));
