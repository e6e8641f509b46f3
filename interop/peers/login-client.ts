/** The binary as the conformance suite's client: it calls a tool, and logs in whenever it is told to. */

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { mullion, writeConfig } from "../support/servers.ts";

const MAX_LOGINS = 3;
/** The suite's authorization server knows this document without fetching it. */
const METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json";

interface Registered {
  client_id?: string;
  client_secret?: string;
  issuer?: string;
}

const { client_id, client_secret, issuer }: Registered = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");
const client = client_id ? { client_id, client_secret, issuer } : { client_metadata_url: METADATA_DOCUMENT };
const url = process.argv.at(-1)!;

/** The suite does not say where the secret may go, which an operator must. */
async function withClientCredentials(): Promise<object> {
  const metadata = await (await fetch(new URL("/.well-known/oauth-protected-resource/mcp", url))).json();
  const [server] = (metadata as { authorization_servers: string[] }).authorization_servers;
  return { grant: "client_credentials", client_id, client_secret, issuer: server };
}

const needsNoBrowser = process.env.MCP_CONFORMANCE_SCENARIO === "auth/client-credentials-basic";
const app = { url, oauth: needsNoBrowser ? await withClientCredentials() : { per: "app", ...client }, bind: { "*": ["all"] } };
const config = writeConfig({ users: { tester: {} }, groups: { all: ["tester"] }, apps: { app } });

/** What went wrong with the call, if anything did. */
function call(): Promise<string | undefined> {
  const { command, args } = mullion(config, "call", "app_test-tool", "{}");
  return new Promise((resolve) => execFile(command, args, (error, out, log) => resolve(error ? out + log : undefined)));
}

/** The suite's authorization page redirects at once, so a fetch is browser enough. */
async function logIn(): Promise<boolean> {
  const { command, args } = mullion(config, "login", "app");
  const login = spawn(command, args, { stdio: ["ignore", "pipe", "inherit"] });
  createInterface(login.stdout).on("line", (line) => URL.canParse(line) && void fetch(line).catch(() => login.kill()));
  const [status] = await once(login, "exit");
  return status === 0;
}

let failure = await call();
for (let logins = 0; failure?.includes("mullion login") && logins < MAX_LOGINS && (await logIn()); logins++) {
  failure = await call();
}
if (failure) {
  console.error(failure);
  process.exitCode = 1;
}
