/** The official conformance suite's authorization scenarios for clients, against `mullion login`. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { globSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { readJson, scratch } from "./support/files.ts";
import { script } from "./support/servers.ts";

interface Check {
  id: string;
  status: string;
  description: string;
}

/** Each scenario with its latest revision. Those of extensions have none, and Mullion has one of those. */
const listed = spawnSync("conformance", ["list"], { encoding: "utf8" }).stdout;
const scenarios = [...listed.matchAll(/- (auth\/\S+) \[(?:[\d-]+,)*([\d-]+)\]/g)];

test("the suite has its scenarios", () => assert.equal(scenarios.length, 27));

for (const [, scenario, revision] of [...scenarios, ["", "auth/client-credentials-basic"]]) {
  test(scenario, () => {
    const [results, { command, args }] = [scratch(), script("login-client.ts")];
    const options = ["--scenario", scenario, ...(revision ? ["--spec-version", revision] : []), "--timeout", "120000", "--output-dir", results];
    const suite = spawnSync("conformance", ["client", "--command", [command, ...args].join(" "), ...options], { encoding: "utf8" });
    const checks = globSync(join(results, "**/checks.json")).flatMap((path) => readJson<Check[]>(path));
    const faults = checks.filter((check) => ["FAILURE", "WARNING"].includes(check.status));
    assert.deepEqual(faults.map((check) => `${check.id}: ${check.description}`), [], suite.stderr);
    assert.ok(checks.some((check) => check.status === "SUCCESS"));
    assert.equal(suite.status, 0, suite.stderr);
  });
}
