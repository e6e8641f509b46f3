import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a failure takes this long, so it can be generous enough for a loaded machine. */
export const PATIENCE_MS = 120_000;

type Missing = false | null | undefined;

/** Polls until `probe` gives something. */
export async function until<T>(what: string, probe: () => T | Missing | Promise<T | Missing>): Promise<T> {
  const deadline = Date.now() + PATIENCE_MS;
  while (Date.now() < deadline) {
    const found = await probe();
    if (found) return found;
    await sleep(50);
  }
  return assert.fail(`gave up waiting until ${what}`);
}
