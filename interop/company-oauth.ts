/** A real issuer, a browser, and an upstream that takes that issuer's tokens. All are in this process. */

import assert from "node:assert/strict";
import { generateKeyPairSync, type KeyObject, verify } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import Provider, { type ClientMetadata } from "oidc-provider";

/** Serves on a free loopback port until the test file ends, and gives the origin. */
export async function listen(listener: (origin: string) => RequestListener): Promise<string> {
  const server = createServer().listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  server.on("request", listener(origin));
  return origin;
}

export interface Issuer {
  url: string;
  key: KeyObject;
  /** Every code and token that it has traded. */
  issued: string[];
}

/** Whoever a browser says it is gets signed in, and consents. `groups` go into access tokens. */
export async function startIssuer(
  groups: Record<string, string[]> = {},
  clients: ClientMetadata[] = [],
  idTokenGroups = groups,
): Promise<Issuer> {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const issued: string[] = [];
  const url = await listen((origin) => {
    const provider = new Provider(origin, {
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      clients,
      scopes: ["openid", "offline_access", "mcp"],
      claims: { openid: ["sub"], profile: ["groups"] },
      conformIdTokenClaims: false,
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: idTokenGroups[sub] }) }),
      extraTokenClaims: (_, token) => ({ groups: "accountId" in token ? groups[token.accountId] : [] }),
      issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
      features: {
        devInteractions: { enabled: false },
        registration: { enabled: true },
        resourceIndicators: {
          enabled: true,
          getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
        },
      },
    });
    provider.on("grant.success", ({ body, oidc }) => {
      const traded = Object.entries({ ...oidc.params, ...(body as object) });
      issued.push(...traded.flatMap(([name, value]) => (value && /^code|_token$/.test(name) ? [`${value}`] : [])));
    });
    const serve = provider.callback();
    return (request, response) =>
      request.url?.startsWith("/interaction/") ? consent(provider, request, response) : serve(request, response);
  });
  return { url, key: publicKey, issued };
}

async function consent(provider: Provider, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const accountId = `${request.headers.from}`;
  const { client_id, scope, resource } = (await provider.interactionDetails(request, response)).params;
  const grant = new provider.Grant({ accountId, clientId: `${client_id}` });
  grant.addOIDCScope(`${scope}`);
  if (resource) grant.addResourceScope(`${resource}`, `${scope}`);
  await provider.interactionFinished(request, response, { login: { accountId }, consent: { grantId: await grant.save() } });
}

/** An MCP server whose one tool, `whoami`, names the subject of its token. Gives its URL. */
export async function startProtectedUpstream(issuer: Issuer): Promise<string> {
  function subject(request: IncomingMessage, audience: string): string | undefined {
    const [head, body, signature] = request.headers.authorization?.replace("Bearer ", "").split(".") ?? [];
    if (!signature || !verify("sha256", Buffer.from(`${head}.${body}`), issuer.key, Buffer.from(signature, "base64url"))) return;
    const claims: { aud: string; sub: string } = JSON.parse(Buffer.from(body, "base64url").toString());
    return claims.aud === audience ? claims.sub : undefined;
  }

  const origin = await listen((origin) => async (request, response) => {
    const resource = `${origin}/mcp`;
    const text = subject(request, resource);
    if (request.url === "/metadata") {
      const metadata = { resource, authorization_servers: [issuer.url], scopes_supported: ["mcp"] };
      response.setHeader("content-type", "application/json").end(JSON.stringify(metadata));
    } else if (text) {
      const server = new McpServer({ name: "tracker", version: "1" });
      server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text }] }));
      const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
      await server.connect(transport);
      await transport.handleRequest(request, response);
    } else {
      response.writeHead(401, { "www-authenticate": `Bearer resource_metadata="${origin}/metadata"` }).end();
    }
  });
  return `${origin}/mcp`;
}

export interface Page {
  url: URL;
  status: number;
  text: string;
}

/** Keeps cookies and follows redirects, for one person. */
export class Browser {
  readonly #account: string;
  readonly #cookies = new Map<string, { scope: string; pair: string }>();

  constructor(account: string) {
    this.#account = account;
  }

  /** The `Cookie` header that it sends to `url`. */
  cookieFor(url: URL): string {
    const cookies = [...this.#cookies.values()].filter(({ scope }) => url.href.startsWith(scope));
    return cookies.map(({ pair }) => pair).join("; ");
  }

  /** Gets a page or, with a `form`, posts to it. */
  async open(address: string | URL, form?: Record<string, string>): Promise<Page> {
    const url = new URL(address);
    assert.equal(url.hostname, "127.0.0.1");
    const headers = { from: this.#account, cookie: this.cookieFor(url) };
    const post = form && { method: "POST", body: new URLSearchParams(form), headers: { ...headers, origin: url.origin } };
    const response = await fetch(url, { redirect: "manual", headers, ...post });
    for (const cookie of response.headers.getSetCookie()) {
      const [[pair], scope] = [cookie.split(";"), url.origin + (/path=([^;]*)/i.exec(cookie)?.[1] ?? "/")];
      this.#cookies.set(`${scope} ${pair.split("=")[0]}`, { scope, pair });
    }
    const [next, text] = [response.headers.get("location"), await response.text()];
    return next ? this.open(new URL(next, url)) : { url, status: response.status, text };
  }
}
