/** Follows the manual's tutorials: it saves their files, runs their commands, and looks for the output that they show. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { appendFileSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { connectV2 } from "./support/clients.ts";
import { built, scratch } from "./support/files.ts";
import { CLIENT, startOidcProvider } from "./support/providers.ts";
import { gitea } from "./support/rest-servers.ts";
import { mullion, start } from "./support/servers.ts";

const BLOCK = /(?:(?:Save this as|Add this to) `(?<file>[^`]+)`:\n\n)?```(?<language>\w+)\S*\n(?<text>.*?)```/gs;

function run(script: string, cwd: string): Promise<{ failed: boolean; output: string }> {
  const env = { ...process.env, PATH: `${dirname(built("mullion"))}:${process.env.PATH}`, MULLION_DATA_DIR: join(cwd, "data") };
  return new Promise((resolve) =>
    execFile("bash", ["-c", script], { cwd, env }, (error, stdout, stderr) => resolve({ failed: Boolean(error), output: stdout + stderr })),
  );
}

/** A script must succeed, unless its output is shown. The test sets the variables and starts the server itself. */
async function follow(page: string): Promise<string> {
  const folder = scratch();
  // So that npx finds the servers without a download.
  symlinkSync(join(import.meta.dirname, "node_modules"), join(folder, "node_modules"));
  const blocks = [...readFileSync(join(import.meta.dirname, "../docs", page), "utf8").matchAll(BLOCK)].map((it) => it.groups!);
  let checked = 0;
  for (const [index, { file, language, text }] of blocks.entries()) {
    if (file) appendFileSync(join(folder, file), `\n${text}`);
    if (language !== "sh" || /^(export |mullion serve)/.test(text)) continue;
    const { failed, output } = await run(text, folder);
    const shown = blocks[index + 1]?.language === "text" ? blocks[index + 1].text.trim().split("\n") : [];
    assert(shown.length ? shown.every((line) => output.includes(line)) : !failed, `${text}\n${output}`);
    checked += shown.length;
  }
  assert(checked >= 5);
  return folder;
}

test("one person with a server list", async () => {
  await follow("tutorial-one-person.md");
});

test("a team with a provider, a REST API, a guard and an approval", async () => {
  const [forge, issuer] = await Promise.all([gitea(["team"]), startOidcProvider("http://127.0.0.1:7420/console/callback")]);
  Object.assign(process.env, { FORGE_URL: forge.origin, FORGE_TOKEN: forge.tokens.team, BOT_KEY: "bot", LEAD_KEY: "lead" });
  Object.assign(process.env, { ISSUER_URL: issuer.url, CLIENT_ID: CLIENT.client_id, CLIENT_SECRET: CLIENT.client_secret });
  const config = join(await follow("tutorial-team.md"), "mullion.toml");
  assert.equal((await run("mullion check", dirname(config))).failed, false);

  const { url } = await start(mullion(config, "serve", "--listen", "127.0.0.1:0"));
  const metadata = await fetch(new URL("/.well-known/oauth-authorization-server", url));
  assert.equal(metadata.status, 200);
  const bot = await connectV2({ url, key: "bot" });
  const deleted = await bot.callTool({ name: "forge_repoGet", arguments: { owner: "team", repo: "scratch" } });
  assert.match(JSON.stringify(deleted.content), /404/);
});
