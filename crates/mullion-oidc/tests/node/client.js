// The official client, given nothing but an endpoint's URL: it finds the issuer, registers, signs in and calls a tool.
import assert from "node:assert";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { browse } from "./browser.js";

const endpoint = new URL(process.argv[2]);
const redirectUrl = new URL("/callback", endpoint).href;
const kept = {};
const authProvider = {
  redirectUrl,
  clientMetadata: { redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
  clientInformation: () => kept.client,
  saveClientInformation: (client) => void (kept.client = client),
  tokens: () => kept.tokens,
  saveTokens: (tokens) => void (kept.tokens = tokens),
  codeVerifier: () => kept.verifier,
  saveCodeVerifier: (verifier) => void (kept.verifier = verifier),
  discoveryState: () => kept.discovery,
  saveDiscoveryState: (discovery) => void (kept.discovery = discovery),
  redirectToAuthorization: async (url) => void (kept.callback = await browse(url)),
};
const newTransport = () => new StreamableHTTPClientTransport(endpoint, { authProvider });
const newClient = () => new Client({ name: "test", version: "1" });

const refused = newTransport();
await assert.rejects(newClient().connect(refused), UnauthorizedError);
await refused.finishAuth(kept.callback.searchParams);

const client = newClient();
await client.connect(newTransport());
console.log((await client.callTool({ name: "desk_whoami", arguments: {} })).content[0].text);
await client.close();
