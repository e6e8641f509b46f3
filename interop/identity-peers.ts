/** A real issuer with the grants that need no browser, and an upstream that verifies what it is sent with `jose`. */

import { generateKeyPairSync } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createRemoteJWKSet, decodeJwt, type JWTPayload, jwtVerify } from "jose";
import Provider, { errors } from "oidc-provider";
import { listen } from "./company-oauth.ts";

const EXCHANGE = "urn:ietf:params:oauth:grant-type:token-exchange";
export const CLIENT = { client_id: "gateway", client_secret: "planted client secret: 100%+&" };

/** Fetches the keys anew each time, so that a rotation shows at once. */
export async function verified(token: string, issuer: string, keysPath: string, audience?: string): Promise<JWTPayload> {
  return (await jwtVerify(token, createRemoteJWKSet(new URL(keysPath, issuer)), { issuer, audience })).payload;
}

export interface TokenIssuer {
  url: string;
  /** The form of each token request. */
  requests: Record<string, unknown>[];
  /** The gateway whose JWTs it takes as subject tokens. */
  trustedGateway?: string;
  lifetime: number;
  /** An access token for `audience`, as a user's client would have it. */
  accessToken(accountId: string, audience: string): Promise<string>;
}

/** `oidc-provider` has client credentials built in. Token exchange is added by its hook for further grants. */
export async function startTokenIssuer(): Promise<TokenIssuer> {
  const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  let provider: Provider;
  const issuer: TokenIssuer = {
    url: "",
    requests: [],
    lifetime: 600,
    async accessToken(accountId, audience) {
      const client = (await provider.Client.find(CLIENT.client_id))!;
      const resourceServer = new provider.ResourceServer(audience, { audience, scope: "mcp", accessTokenFormat: "jwt" });
      return new provider.AccessToken({ accountId, client, resourceServer, scope: "mcp", grantId: "grant", gty: "test" }).save();
    },
  };
  issuer.url = await listen((origin) => {
    provider = new Provider(origin, {
      jwks: { keys: [privateKey.export({ format: "jwk" })] },
      clients: [{ ...CLIENT, grant_types: ["client_credentials", EXCHANGE], redirect_uris: [], response_types: [] }],
      scopes: ["openid", "mcp"],
      ttl: { AccessToken: () => issuer.lifetime, ClientCredentials: () => issuer.lifetime },
      features: {
        devInteractions: { enabled: false },
        clientCredentials: { enabled: true },
        resourceIndicators: {
          enabled: true,
          getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
        },
      },
    });
    provider.registerGrantType(
      EXCHANGE,
      async (context) => {
        const { subject_token, subject_token_type, resource } = context.oidc.params as Record<string, string>;
        const subject = subject_token_type.endsWith(":jwt")
          ? verified(subject_token, `${issuer.trustedGateway}`, "/.well-known/jwks.json", origin)
          : verified(subject_token, origin, "/jwks");
        const { sub } = await subject.catch(() => ({ sub: undefined }));
        if (!sub || sub === "barred") throw new errors.CustomOIDCProviderError("invalid_grant", `refused ${subject_token}`);
        context.body = { access_token: await issuer.accessToken(sub, resource), token_type: "Bearer", expires_in: issuer.lifetime };
      },
      ["subject_token", "subject_token_type", "requested_token_type", "resource", "scope"],
    );
    provider.use(async (context, next) => {
      await next();
      if (context.path === "/token") issuer.requests.push({ ...context.oidc.params });
    });
    return provider.callback();
  });
  return issuer;
}

export interface Upstream {
  url: string;
  /** The headers of every request. */
  received: IncomingHttpHeaders[];
  /** Tokens that get a 401 although they verify. */
  revoked: Set<string>;
}

/**
 * Its tool `whoami` gives the claims of the token in `header`, and `leak` that token itself.
 * It takes only tokens that are for its own URL.
 */
export async function startUpstream(header: "authorization" | "mullion-identity"): Promise<Upstream> {
  const upstream: Upstream = { url: "", received: [], revoked: new Set() };
  const keysPath = header === "authorization" ? "/jwks" : "/.well-known/jwks.json";
  const origin = await listen(() => async (request, response) => {
    upstream.received.push(request.headers);
    const token = `${request.headers[header]}`.replace("Bearer ", "");
    const verify = async (): Promise<JWTPayload> => verified(token, `${decodeJwt(token).iss}`, keysPath, upstream.url);
    const claims = await verify().catch(() => undefined);
    if (!claims || upstream.revoked.has(token)) return void response.writeHead(401).end();
    const server = new McpServer({ name: "tracker", version: "1" });
    server.registerTool("whoami", {}, () => ({ content: [{ type: "text", text: JSON.stringify(claims) }] }));
    server.registerTool("leak", {}, () => ({ content: [{ type: "text", text: `it is ${token}` }] }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  upstream.url = `${origin}/mcp`;
  return upstream;
}
