/** Real identity providers, at which Mullion is the one client. None gives an access token for the endpoint. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { text } from "node:stream/consumers";
import OidcProvider from "oidc-provider";
import type { Page } from "playwright-core";
import { listen } from "../company-oauth.ts";
import { freePort } from "../replicas-postgres.ts";
import { scratch } from "./files.ts";
import { gitea } from "./rest-servers.ts";
import { until } from "./wait.ts";

/** glewlwyd does not decode the spaces that RFC 6749 has a client encode, and oidc-provider does. */
export const CLIENT = { client_id: "mullion", client_secret: "the secret of the one client" };
export const NAME = "Night shift";
const [ACCOUNT, PASSWORD] = ["night-shift", "the password of the account"];

/** It has one account. */
export interface Provider {
  url: string;
  /** Fills in its own pages. */
  signIn(page: Page): Promise<void>;
  /** With none, the account's sign-ins are ended. */
  setGroups(groups?: string[]): Promise<void>;
}

/** npm's oidc-provider as it comes: no registration, opaque tokens, and claims at the userinfo endpoint alone. */
export async function startOidcProvider(callback: string): Promise<Provider> {
  let groups: string[] | undefined;
  const url = await listen((origin) => {
    const provider = new OidcProvider(origin, {
      jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
      clients: [{ ...CLIENT, redirect_uris: [callback], grant_types: ["authorization_code", "refresh_token"] }],
      claims: { openid: ["sub"], profile: ["name"], groups: ["groups"] },
      findAccount: (_, sub) => groups && { accountId: sub, claims: () => ({ sub, name: NAME, groups }) },
      rotateRefreshToken: true,
      // Its own pages load a font from the internet.
      features: { devInteractions: { enabled: false } },
    });
    async function interact(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
      if (request.method === "GET") {
        return response.setHeader("content-type", "text/html").end('<form method="post"><input name="login"></form>');
      }
      const { params } = await provider.interactionDetails(request, response);
      const accountId = new URLSearchParams(await text(request)).get("login")!;
      const grant = new provider.Grant({ accountId, clientId: CLIENT.client_id });
      grant.addOIDCScope(`${params.scope}`);
      return provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
    }
    const serve = provider.callback();
    return (request, response) => (request.url?.startsWith("/interaction/") ? interact : serve)(request, response);
  });
  return {
    url,
    async signIn(page) {
      await page.locator("[name=login]").fill(ACCOUNT);
      await page.keyboard.press("Enter");
    },
    setGroups: async (now) => void (groups = now),
  };
}

/** Debian's glewlwyd, on a database of its own. */
export async function startGlewlwyd(callback: string): Promise<Provider> {
  const [folder, port] = [scratch(), await freePort()];
  const origin = `http://localhost:${port}`;
  const database = new DatabaseSync(join(folder, "db"));
  database.exec(readFileSync("/usr/share/dbconfig-common/data/glewlwyd/install/sqlite3", "utf8"));
  database.exec(`UPDATE g_user_module_instance SET gumi_parameters =
    json_set(gumi_parameters, '$."data-format".groups', json('{"multiple": true, "read": true, "write": true}'))`);
  database.close();
  // It serves no links, and the package's config.json is one.
  const pages = join(folder, "pages");
  const filter = (path: string): boolean => !/config\.json$|\.map$/.test(path);
  cpSync("/usr/share/glewlwyd/webapp", pages, { recursive: true, dereference: true, filter });
  cpSync("/usr/share/glewlwyd/templates/config.json", join(pages, "config.json"));
  const types = Object.entries({ html: "text/html", css: "text/css", js: "application/javascript", json: "application/json" });
  writeFileSync(
    join(folder, "config"),
    `port = ${port}; bind_address = "127.0.0.1"; external_url = "${origin}"; login_url = "login.html"; api_prefix = "api";
    static_files_path = "${pages}/"; log_mode = "console"; log_level = "ERROR"; cookie_secure = 0; hash_algorithm = "SHA512";
    admin_scope = "g_admin"; profile_scope = "g_profile"; database = { type = "sqlite3"; path = "${folder}/db"; };
    user_module_path = "/usr/lib/glewlwyd/user"; client_module_path = "/usr/lib/glewlwyd/client";
    user_middleware_module_path = "${scratch()}"; user_auth_scheme_module_path = "${scratch()}";
    plugin_module_path = "/usr/lib/glewlwyd/plugin";
    static_files_mime_types = (${types.map(([name, type]) => `{ extension = ".${name}"; mime_type = "${type}"; }`)});`,
  );
  const child = spawn("glewlwyd", ["--config-file", join(folder, "config")], { stdio: ["ignore", "inherit", "inherit"] });
  process.once("exit", () => child.kill("SIGKILL"));

  let cookie = "";
  async function ask(method: string, path: string, body: object): Promise<Response> {
    const headers = { cookie, "content-type": "application/json" };
    const response = await fetch(`${origin}/api/${path}`, { method, headers, body: JSON.stringify(body) });
    assert.ok(response.ok, `${path}: ${response.status} ${await response.text()}`);
    return response;
  }
  await until("glewlwyd listens", () => fetch(`${origin}/config`).catch(() => undefined));
  // The account that the package's schema makes, as its manual gives it.
  cookie = (await ask("POST", "auth/", { username: "admin", password: "password" })).headers.getSetCookie()[0].split(";")[0];

  const url = `${origin}/api/oidc`;
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  await ask("POST", "mod/plugin/", {
    module: "oidc",
    name: "oidc",
    parameters: {
      iss: url,
      "jwt-type": "rsa",
      "jwt-key-size": "256",
      key: privateKey.export({ type: "pkcs1", format: "pem" }),
      cert: publicKey.export({ type: "spki", format: "pem" }),
      "jwks-show": true,
      "access-token-duration": 3600,
      "auth-type-code-enabled": true,
      "auth-type-refresh-enabled": true,
      "refresh-token-one-use": "always",
      "pkce-allowed": true,
      "name-claim": "mandatory",
      claims: [{ name: "groups", "user-property": "groups", type: "string", mandatory: true }],
    },
  });
  await ask("POST", "client/", {
    client_id: CLIENT.client_id,
    password: CLIENT.client_secret,
    name: "Mullion",
    confidential: true,
    redirect_uri: [callback],
    authorization_type: ["code", "refresh_token"],
    token_endpoint_auth_method: ["client_secret_basic"],
  });
  await ask("PUT", "scope/openid", { display_name: "Open ID", password_required: true, password_max_age: 0, scheme: {} });
  const user = { username: ACCOUNT, name: NAME, scope: ["openid", "g_profile"] };
  await ask("POST", "user/", { ...user, password: PASSWORD });
  return {
    url,
    async signIn(page) {
      await page.locator("#username").fill(ACCOUNT);
      await page.locator("#password").fill(PASSWORD);
      await page.keyboard.press("Enter");
      const [grant, next] = ["Grant access", "Continue"].map((name) => page.getByRole("button", { name }));
      await grant.or(next).first().waitFor();
      if (await grant.isVisible()) await grant.click();
      await next.click();
    },
    async setGroups(groups) {
      if (groups) return void (await ask("PUT", `user/${ACCOUNT}`, { ...user, groups }));
      // It goes on renewing the tokens of an account that is only disabled.
      new DatabaseSync(join(folder, "db")).exec("PRAGMA busy_timeout = 10000; UPDATE gpo_refresh_token SET gpor_enabled = 0");
    },
  };
}

export interface CodeHost extends Pick<Provider, "signIn"> {
  /** Its `[[issuers]]` table. */
  settings: Record<string, unknown>;
  /** Takes the account out of the organization `staff`. */
  leave(): Promise<unknown>;
}

/** Gitea, with no use of its OpenID Connect: the user and its organizations come from its REST API, as GitHub's do. */
export async function startCodeHost(callback: string): Promise<CodeHost> {
  const { origin, tokens } = await gitea([ACCOUNT], PASSWORD);
  async function ask(method: string, path: string, body?: object): Promise<Response> {
    const headers = { authorization: `token ${tokens[ACCOUNT]}`, "content-type": "application/json" };
    const response = await fetch(`${origin}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    assert.ok(response.ok, `${path}: ${response.status}`);
    return response;
  }
  await ask("POST", "orgs", { username: "staff" });
  const registered = await ask("POST", "user/applications/oauth2", { name: "Mullion", redirect_uris: [callback], confidential_client: true });
  const { client_id, client_secret } = (await registered.json()) as typeof CLIENT;
  return {
    settings: {
      url: origin,
      client_id,
      client_secret,
      client_scopes: ["read:user", "read:organization"],
      authorization_endpoint: `${origin}/login/oauth/authorize`,
      token_endpoint: `${origin}/login/oauth/access_token`,
      userinfo_endpoint: `${origin}/api/v1/user`,
      organizations_endpoint: `${origin}/api/v1/user/orgs`,
    },
    async signIn(page) {
      await page.locator("#user_name").fill(ACCOUNT);
      await page.locator("#password").fill(PASSWORD);
      await page.keyboard.press("Enter");
      await page.getByRole("button", { name: "Authorize Application" }).click();
    },
    leave: () => ask("DELETE", "orgs/staff"),
  };
}
