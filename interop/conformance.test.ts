/** The official conformance suite: against the example, and against the example behind a gateway. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { after, test } from "node:test";
import { readJson, scratch } from "./support/files.ts";
import { HANDSHAKE, REVISIONS, type Revision, STATELESS } from "./support/rpc.ts";
import { serve, serveExample } from "./support/servers.ts";

const REQUIRED = { [HANDSHAKE]: 30, [STATELESS]: 37 };

/** These optional scenarios call tools by names that no app can have, since each begins with the app's slug. */
const NEEDS_BARE_NAMES = /^(tasks-|json-schema-2020-12$)/;

/** An action is a task from its start or not at all, and runs inline for a client that takes no tasks. */
const NOT_SERVED = ["tasks-required-task-error", "tasks-mrtr-composition"];

interface Check {
  id: string;
  status: "SUCCESS" | "FAILURE" | "WARNING" | "SKIPPED" | "INFO";
  errorMessage?: string;
}

/** Runs every scenario of a revision, and allows no failure or warning in those that `counts`. */
async function conforms(url: string, revision: Revision, counts: (scenario: string) => boolean): Promise<void> {
  const results = scratch();
  const args = ["server", "--url", url, "--requirements", revision, "--output-dir", results];
  const suite = spawn("conformance", args, { stdio: ["ignore", "pipe", "inherit"] });
  const [report, [status]] = await Promise.all([text(suite.stdout), once(suite, "exit")]);

  const folders = readdirSync(results);
  const faults = folders.flatMap((folder) => {
    const scenario = folder.replace(/^server-(.*)-\d{4}-\d\d-\d\dT.*$/, "$1");
    return readJson<Check[]>(join(results, folder, "checks.json"))
      .filter((check) => counts(scenario) && ["FAILURE", "WARNING"].includes(check.status))
      .map((check) => `${scenario}: ${check.id}: ${check.errorMessage}`);
  });
  assert.deepEqual(faults, []);
  assert.equal(status, 0, report);
  const optional = Number(/Not scored for \S+ (\d+) scenario/.exec(report)?.[1]);
  assert.equal(folders.length - optional, REQUIRED[revision]);
}

const example = await serveExample("conformance");
const upstream = { url: example.url, strip_prefix: "test_", relay_roots: true, isolation: "caller" };
const gateway = await serve(
  { users: { tester: {} }, groups: { all: ["tester"] }, apps: { test: { ...upstream, bind: { "*": ["all"] } } } },
  "--as",
  "tester",
);
after(() => Promise.all([gateway.stop(), example.stop()]));

for (const revision of REVISIONS) {
  test(`the example conforms to ${revision}`, () =>
    conforms(example.url, revision, (scenario) => !NOT_SERVED.includes(scenario)));

  test(`behind a gateway, it conforms to ${revision}`, () =>
    conforms(gateway.url, revision, (scenario) => !NEEDS_BARE_NAMES.test(scenario)));
}
