/** What real servers, proxies and browsers do on the wire, each case through the binary. */

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { generateKeyPairSync, randomUUID, sign } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { describe, test, type TestContext } from "node:test";
import { promisify } from "node:util";
import { createGzip, gzipSync } from "node:zlib";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { listen } from "./company-oauth.ts";
import { connectV1, connectV2, type Target } from "./support/clients.ts";
import { mcp1 } from "./support/files.ts";
import { descendants } from "./support/processes.ts";
import { post, REVISIONS, send, STATELESS, textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, mullion, script, serve, type Server, serveList, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const APPS = "io.modelcontextprotocol/ui";
const QUIRKY = script("quirky-server.ts");
const URL_ELICITATION = { elicitation: { url: {} } };
const bind = { "*": ["agent"] };

const configOf = (app: object, config: Config = {}): Config => ({
  users: { agent: {} },
  apps: { app: { ...app, bind } },
  ...config,
});

/** Serves one app, and takes every request as the user `agent`'s. */
async function gatewayTo(t: TestContext, app: object, config?: Config): Promise<Server & Target> {
  const gateway = await serve(configOf(app, config), "--as", "agent");
  t.after(() => gateway.stop());
  return { ...gateway, key: "unused" };
}

const call = (gateway: Server, name: string, revision: (typeof REVISIONS)[number] = STATELESS) =>
  post<ToolResult>(gateway.url, revision, "tools/call", { name: `app_${name}` });

const said = (text: string): object => ({ content: [{ type: "text", text }] });

interface Exchange {
  method: string;
  request: IncomingMessage;
  response: ServerResponse;
  /** The response that the server would give, with `text` as the result of a call. */
  body(text?: string): string;
}

const reply = ({ response, body }: Exchange, text?: string): unknown => response.end(body(text));

/** A handshake-era HTTP server with the tool `work`. `respond` sends each response. */
async function httpServer(respond: (exchange: Exchange) => unknown): Promise<{ url: string }> {
  const origin = await listen(() => async (request, response) => {
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method } = (await json(request)) as { id?: number; method: string };
    if (id === undefined) return response.writeHead(202).end();
    const results: Record<string, object> = {
      initialize: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
      "tools/list": { tools: [{ name: "work", inputSchema: { type: "object" } }] },
    };
    const body = (text = "done"): string => JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? said(text) });
    respond({ method, request, response: response.setHeader("content-type", "application/json"), body });
  });
  return { url: `${origin}/mcp` };
}

describe("a child", () => {
  test("may log a reply, lose an id and add to an error", async (t) => {
    const gateway = await gatewayTo(t, QUIRKY);
    for (const revision of REVISIONS) {
      assert.equal(textOf((await call(gateway, "log_reply", revision)).result), "real");
      assert.deepEqual((await call(gateway, "lose_id", revision)).error, { code: -32603, message: "Lost" });
      const error = { code: 7, message: "No", data: null, traceId: "t-1" };
      assert.deepEqual((await call(gateway, "fail", revision)).error, error);
    }
  });

  test("on Python's mcp 1.x is probed once, and its complaints are shown nowhere", async (t) => {
    const gateway = await gatewayTo(t, { command: mcp1("mcp-server-calculator") });
    const sum = () => post<ToolResult>(gateway.url, STATELESS, "tools/call", { name: "app_calculate", arguments: { expression: "6*7" } });
    assert.equal(textOf((await sum()).result), "42");
    for (const pid of descendants(gateway.pid)) process.kill(pid, "SIGKILL");
    await until("it has been started again", async () => textOf((await sum()).result) === "42");
    assert.match(gateway.log(), /it ended|it closed/);
    assert.doesNotMatch(gateway.log(), /validat|pydantic/);
  });

  const toldTo = async (client: { callTool(call: { name: string }): Promise<unknown> }): Promise<unknown> =>
    JSON.parse(textOf((await client.callTool({ name: "app_capabilities" })) as ToolResult));

  test("that may serve any client is told of all that can be relayed", async (t) => {
    const client = await connectV1(await gatewayTo(t, QUIRKY));
    t.after(() => client.close());
    assert.deepEqual(await toldTo(client), {
      elicitation: { form: {}, url: {} },
      sampling: { tools: {} },
      extensions: { [APPS]: { mimeTypes: ["text/html;profile=mcp-app"] } },
    });
  });

  for (const capabilities of [{}, { sampling: {} }]) {
    test(`behind stdio is told just what the client has: ${JSON.stringify(capabilities)}`, async (t) => {
      const targets = [serveList({ app: QUIRKY }), mullion(writeConfig(configOf(QUIRKY)), "stdio", "--as", "agent")];
      for (const target of targets) {
        for (const client of [await connectV1(target, capabilities), await connectV2(target, { capabilities })]) {
          t.after(() => client.close());
          assert.deepEqual(await toldTo(client), capabilities);
        }
      }
    });
  }

  test("behind stdio lists what was pinned, whatever the client has", async (t) => {
    const config = writeConfig(configOf({ command: "mcp-server-everything" }));
    const pin = mullion(config, "app", "pin", "app");
    await promisify(execFile)(pin.command, pin.args);
    const client = await connectV1(mullion(config, "stdio", "--as", "agent"));
    t.after(() => client.close());
    assert.ok((await client.listTools()).tools.some(({ name }) => name === "app_trigger-sampling-request"));
  });

  test("behind stdio is started again for a stateless client that declares more later", async (t) => {
    const client = await connectV2(serveList({ app: QUIRKY }));
    t.after(() => client.close());
    assert.deepEqual(await toldTo(client), {});
    const _meta = { "io.modelcontextprotocol/clientCapabilities": { sampling: {} } };
    assert.match(textOf((await client.callTool({ name: "app_capabilities", _meta })) as ToolResult), /"sampling"/);
  });
});

describe("a server that requires a URL to be opened", () => {
  test("reaches a handshake-era client with its error, and that client alone with the completion", async (t) => {
    const gateway = await gatewayTo(t, QUIRKY);
    const completed: string[] = [];
    const [asker, other] = await Promise.all(
      ["asker", "other"].map(async (name) => {
        const client = await connectV1(gateway, URL_ELICITATION);
        t.after(() => client.close());
        client.setNotificationHandler(v1.ElicitationCompleteNotificationSchema, ({ params }) => {
          completed.push(`${name} ${params.elicitationId}`);
        });
        return client;
      }),
    );
    await assert.rejects(asker.callTool({ name: "app_authorize" }), v1.UrlElicitationRequiredError);
    await other.callTool({ name: "app_finish_authorizing" });
    await until("the completion has come", () => completed.length > 0);
    assert.equal(textOf((await asker.callTool({ name: "app_authorize" })) as ToolResult), "authorized");
    assert.deepEqual(completed, ["asker e1"]);
  });

  test("asks a stateless client for input, or else names the URL", async (t) => {
    const gateway = await gatewayTo(t, QUIRKY);
    const { error } = await call(gateway, "authorize");
    assert.equal(error?.code, -32021);
    assert.match(error.message, /https:\/\/example.com\/connect/);

    const client = await connectV2(gateway, { capabilities: URL_ELICITATION });
    t.after(() => client.close());
    const asked: unknown[] = [];
    client.setRequestHandler("elicitation/create", async ({ params }) => {
      if (asked.push(params) === 1) return { action: "decline" };
      await call(gateway, "finish_authorizing");
      return { action: "accept" };
    });
    assert.equal((await client.callTool({ name: "app_authorize" })).isError, true);
    assert.equal(textOf((await client.callTool({ name: "app_authorize" })) as ToolResult), "authorized");
    const question = { mode: "url", url: "https://example.com/connect", message: "Connect" };
    assert.deepEqual(asked, [question, question]);
  });
});

describe("an HTTP server", () => {
  test("gets its cookie back, from the instance that was given it", async (t) => {
    const server = await httpServer((exchange) => {
      const { cookie } = exchange.request.headers;
      if (!cookie?.includes("node=")) exchange.response.setHeader("set-cookie", `node=${randomUUID()}; Path=/; HttpOnly`);
      reply(exchange, cookie);
    });
    const users = { first: { key: randomUUID() }, second: { key: randomUUID() } };
    const app = { ...server, headers: { Cookie: "own=1" }, isolation: "caller", bind: { "*": Object.keys(users) } };
    const gateway = await serve({ users, apps: { app } });
    t.after(() => gateway.stop());
    const cookies = new Set<string>();
    for (const { key } of [users.first, users.second, users.first, users.second]) {
      const client = await connectV1({ url: gateway.url, key });
      const cookie = textOf((await client.callTool({ name: "app_work" })) as ToolResult);
      await client.close();
      assert.match(cookie, /^own=1; node=[\w-]{36}$/);
      cookies.add(cookie);
    }
    assert.equal(cookies.size, 2);
  });

  test("may compress JSON and event streams, within the limit on a message", async (t) => {
    const texts = ["x".repeat(50_000), "x".repeat(5_000_000)];
    const server = await httpServer(({ method, response, body }) => {
      response.setHeader("content-encoding", "gzip");
      if (method === "tools/call") return response.end(gzipSync(body(texts.shift())));
      // The stream stays open, so its event must be decoded as it comes.
      const stream = createGzip();
      stream.pipe(response.setHeader("content-type", "text/event-stream"));
      stream.write(`data: ${body()}\n\n`);
      stream.flush();
    });
    const gateway = await gatewayTo(t, server, { limits: { upstream_message_bytes: 100_000 } });
    assert.equal(textOf((await call(gateway, "work")).result).length, 50_000);
    assert.match(textOf((await call(gateway, "work")).result), /larger than 100000 bytes/);
  });

  test("is heard when it says when to retry, or which scope it needs", async (t) => {
    const refusals: [number, Record<string, string>, RegExp][] = [
      [429, { "retry-after": "17" }, /429: retry after 17 seconds/],
      [429, { "retry-after": "Thu, 01 Jan 2026 00:00:00 GMT" }, /retry after 0 seconds/],
      [403, { "www-authenticate": 'Bearer error="insufficient_scope", scope="files:write"' }, /files:write/],
    ];
    let [status, headers] = refusals[0];
    const server = await httpServer((exchange) =>
      exchange.method === "tools/call" ? exchange.response.writeHead(status, headers).end() : reply(exchange),
    );
    const gateway = await gatewayTo(t, server);
    for (const refusal of refusals) {
      [status, headers] = refusal;
      const text = textOf((await call(gateway, "work")).result);
      assert.match(text, refusal[2]);
      assert.match(text, /did not run/);
    }
  });
});

describe("a client", () => {
  test("gets headers and keep-alives while a call is silent", async (t) => {
    const held: Exchange[] = [];
    const server = await httpServer((exchange) => (exchange.method === "tools/call" ? held.push(exchange) : reply(exchange)));
    const gateway = await gatewayTo(t, server, { limits: { keep_alive: "100ms" } });
    for (const revision of REVISIONS) {
      for (const accept of ["text/event-stream", "application/json"]) {
        const response = await send(gateway.url, revision, "tools/call", { name: "app_work" }, { accept });
        assert.equal(response.headers.get("content-type"), accept);
        let [body, chunks] = ["", 0];
        for await (const text of response.body!.pipeThrough(new TextDecoderStream())) {
          body += text;
          if (++chunks === 3) reply(await until("the call has come", () => held.pop()));
        }
        assert.equal(textOf(JSON.parse(body.replace(/^(:\n\n)+event: message\ndata:/, "")).result), "done");
      }
    }
  });

  test("gets plain JSON for a fast call", async (t) => {
    const gateway = await gatewayTo(t, await httpServer(reply));
    const accept = "application/json, text/event-stream";
    for (const revision of REVISIONS) {
      const response = await send(gateway.url, revision, "tools/call", { name: "app_work" }, { accept });
      assert.equal(response.headers.get("content-type"), "application/json");
      assert.ok(response.headers.has("content-length"));
    }
  });

  test("in a browser gets through from an allowed origin alone", async (t) => {
    const origin = "https://app.example.com";
    const gateway = await serve({ server: { allowed_origins: [origin] }, users: { agent: { key: randomUUID() } } });
    t.after(() => gateway.stop());
    const asked = { "access-control-request-method": "POST", "access-control-request-headers": "authorization,mcp-param-a" };
    const preflight = (origin: string) => fetch(gateway.url, { method: "OPTIONS", headers: { origin, ...asked } });

    const allowed = await preflight(origin);
    assert.equal(allowed.status, 204);
    assert.equal(allowed.headers.get("access-control-allow-origin"), origin);
    assert.equal(allowed.headers.get("access-control-allow-headers"), "authorization,mcp-param-a");
    assert.equal(allowed.headers.get("access-control-allow-credentials"), null);
    const refused = await preflight("https://other.example.com");
    assert.deepEqual([refused.status, refused.headers.get("access-control-allow-origin")], [403, null]);

    const unsigned = await send(gateway.url, STATELESS, "tools/list", {}, { origin });
    assert.deepEqual([unsigned.status, unsigned.headers.get("access-control-allow-origin")], [401, origin]);
    assert.match(unsigned.headers.get("access-control-expose-headers")!, /Mcp-Session-Id.*WWW-Authenticate/);
  });

  test("on localhost needs a credential or a listed origin", async (t) => {
    const [listed, unlisted] = ["http://localhost:6274", "http://localhost:3000"];
    const config = { server: { allowed_origins: [listed] }, users: { agent: { key: randomUUID() } } };
    const [keyed, open] = [await serve(config), await serve(config, "--as", "agent")];
    t.after(() => Promise.all([keyed.stop(), open.stop()]));
    const status = async (url: string, origin: string) =>
      (await fetch(url, { method: "OPTIONS", headers: { origin, "access-control-request-method": "POST" } })).status;
    const statuses = [await status(keyed.url, unlisted), await status(open.url, listed), await status(open.url, unlisted)];
    assert.deepEqual(statuses, [204, 204, 403]);
    const untyped = await fetch(open.url, { method: "POST", headers: { origin: unlisted }, body: new Blob(["{}"]) });
    assert.equal(untyped.status, 415);
  });

  test("is offered MCP Apps in both eras", async (t) => {
    const gateway = await gatewayTo(t, { command: "mcp-scenario-modeler-server", args: ["--stdio"] });
    for (const client of [await connectV1(gateway), await connectV2(gateway)]) {
      t.after(() => client.close());
      assert.deepEqual(client.getServerCapabilities()?.extensions?.[APPS], {});
    }
  });

  test("goes on with a new token if its old one expires while a question is open", async (t) => {
    const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const keys = [{ ...publicKey.export({ format: "jwk" }), kid: "k" }];
    const iss = await listen((issuer) => (_, response) => response.end(JSON.stringify({ issuer, jwks_uri: `${issuer}/keys`, keys })));
    const aud = "https://mcp.example.com/mcp";
    function tokenUntil(exp: number): string {
      const parts = [{ alg: "RS256", kid: "k" }, { iss, aud, exp, sub: "agent", groups: ["staff"] }];
      const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
      return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
    }
    const gateway = await serve({
      issuers: [{ url: iss, audience: aud, groups_claim: "groups" }],
      groups: { staff: [] },
      apps: { app: { command: "mcp-server-everything", bind: { "*": ["staff"] } } },
    });
    t.after(() => gateway.stop());

    const now = (): number => Math.floor(Date.now() / 1000);
    let token = tokenUntil(now() + 3600);
    const withToken: typeof fetch = (url, init) =>
      fetch(url, { ...init, headers: [...new Headers(init?.headers), ["authorization", `Bearer ${token}`]] });
    const client = new Client({ name: "interop", version: "1" }, { capabilities: { elicitation: {} } });
    await client.connect(new StreamableHTTPClientTransport(new URL(gateway.url), { fetch: withToken }));
    t.after(() => client.close());
    client.setRequestHandler(v1.ElicitRequestSchema, async () => {
      const isRefused = async () => (await withToken(gateway.url, { method: "POST" })).status === 401;
      await until("the token has expired", isRefused);
      token = tokenUntil(now() + 3600);
      return { action: "accept", content: { name: "support-bot" } };
    });
    token = tokenUntil(now() + 5);
    assert.match(textOf((await client.callTool({ name: "app_trigger-elicitation-request" })) as ToolResult), /support-bot/);
  });
});
