// Runs oidc-provider on loopback, and prints its URL. Everyone signs in as `u1`, and consents.
// Only access tokens put that user in `contractors`.
// Arguments: the console's redirect URI and its secret.
import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [callback, secret] = process.argv.slice(2);
const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const url = `http://127.0.0.1:${server.address().port}`;

const provider = new Provider(url, {
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  clients: [{ client_id: "console", client_secret: secret, redirect_uris: [callback] }],
  scopes: ["openid", "offline_access", "mcp"],
  claims: { openid: ["sub"], profile: ["groups"] },
  conformIdTokenClaims: false,
  findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: ["staff"] }) }),
  extraTokenClaims: () => ({ groups: ["contractors", "staff"] }),
  features: {
    devInteractions: { enabled: false },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "mcp", accessTokenFormat: "jwt" }),
    },
  },
});

async function signInAndConsent(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "u1", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  if (params.resource) grant.addResourceScope(params.resource, params.scope);
  const result = { login: { accountId: "u1" }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const serve = provider.callback();
server.on("request", (request, response) =>
  request.url.startsWith("/interaction/") ? signInAndConsent(request, response) : serve(request, response),
);
console.log(`listening at ${url}`);
