/** `serve` with a certificate of its own. */

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { connect as connectTcp } from "node:net";
import { join } from "node:path";
import { test } from "node:test";
import { connect, setDefaultCACertificates } from "node:tls";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { call } from "./replicas-cluster.ts";
import { freePort } from "./replicas-postgres.ts";
import { connectV1, connectV2 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { type Config, mullion, serve, type Server, writeConfig } from "./support/servers.ts";
import { until } from "./support/wait.ts";

const folder = scratch();
const file = (name: string): string => join(folder, name);

function issue(name: string, ...more: string[]): void {
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", `${name}.key`];
  execFileSync("openssl", ["req", "-x509", ...key, "-subj", `/CN=${name}`, "-out", `${name}.pem`, ...more], { cwd: folder, stdio: "pipe" });
}

issue("ca");
for (const name of ["first", "second"]) {
  issue(name, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE");
}
setDefaultCACertificates([readFileSync(file("ca.pem"), "utf8")]);

const config = (server: Config["server"], more: Config = {}): Config => ({
  server: { tls_cert: file("first.pem"), tls_key: file("first.key"), ...server },
  users: { analyst: { key: "analyst-key" } },
  apps: { everything: { command: "mcp-server-everything", bind: { "*": ["analyst"] } } },
  ...more,
});

async function servedName(server: Server): Promise<string> {
  const socket = connect({ host: "127.0.0.1", port: Number(new URL(server.url).port) });
  await once(socket, "secureConnect");
  const { subject } = new X509Certificate(socket.getPeerCertificate().raw);
  socket.destroy();
  return subject;
}

test("one server", async (t) => {
  const [tls_cert, tls_key] = [file("live.pem"), file("live.key")];
  writeFileSync(tls_cert, `\ufeff${readFileSync(file("first.pem"), "utf8").replaceAll("\n", "\r\n")}`);
  copyFileSync(file("first.key"), tls_key);
  const files = { command: "mcp-server-filesystem", args: [folder], bind: { "*": ["analyst"] } };
  const server = await serve(config({ tls_cert, tls_key }, { apps: { ...(config({}).apps as object), files }, limits: { header_timeout: "5s" } }));
  const target = { url: server.url, key: "analyst-key" };
  const clients = [await connectV1(target), await connectV2(target)];

  await t.test("clients of both eras call over https, and every address that it gives is https", async () => {
    for (const client of clients) assert.equal(await call(client, "everything_echo", { message: "hi" }), "Echo: hi");
    assert.match(server.log(), /console is at https:/);
    assert.doesNotMatch(server.log(), /http:/);
    assert.equal((await fetch(new URL("/metrics", server.url))).status, 200);
  });

  await t.test("the console's cookie is Secure", async () => {
    const page = await fetch(new URL("/console/sign-in", server.url));
    assert.match(page.headers.getSetCookie().join("\n"), /^__Host-.*Secure/);
  });

  await t.test("plain HTTP is told so, and a silent connection is closed", async () => {
    const plain = await fetch(server.url.replace("https:", "http:"), { method: "POST", body: "{}" });
    assert.deepEqual([plain.status, await plain.text()], [400, "This port serves https only.\n"]);
    await once(connectTcp(Number(new URL(server.url).port), "127.0.0.1").resume(), "close");
  });

  await t.test("a renewal is followed once both files are there, and open sessions go on", async () => {
    copyFileSync(file("second.pem"), tls_cert);
    await until("the mismatch is logged", () => /is not the key of/.test(server.log()));
    assert.equal(await servedName(server), "CN=first");
    copyFileSync(file("second.key"), tls_key);
    await until("the new certificate is served", async () => (await servedName(server)) === "CN=second");
    for (const client of clients) assert.equal(await call(client, "everything_echo", { message: "hi" }), "Echo: hi");
  });

  await t.test("a child cannot read the key", async () => {
    assert.match(await call(clients[1], "files_read_text_file", { path: file("ca.pem") }), /CERTIFICATE/);
    assert.doesNotMatch(await call(clients[1], "files_read_text_file", { path: tls_key }).catch(String), /PRIVATE KEY/);
  });
  await Promise.all(clients.map((client) => client.close()));
  assert.equal(await server.stop(), 0);
});

test("an answer is forwarded to the replica that asked, under a name that the certificate lacks", async () => {
  const start = async (): Promise<Server> => {
    const port = await freePort();
    const secret = "the secret that the replicas share";
    return serve(config({ secret, listen: `127.0.0.1:${port}`, replica_url: `https://localhost:${port}` }));
  };
  const [one, two] = [await start(), await start()];
  const client = new Client({ name: "interop", version: "1" }, { capabilities: { elicitation: {} } });
  client.setRequestHandler(ElicitRequestSchema, () => ({ action: "decline" }));
  await client.connect(
    new StreamableHTTPClientTransport(new URL(one.url), {
      requestInit: { headers: { authorization: "Bearer analyst-key" } },
      fetch: (url, init) => fetch(`${init?.body}`.includes('"decline"') ? two.url : url, init),
    }),
  );
  assert.match(await call(client, "everything_trigger-elicitation-request"), /declined/);
  await client.close();
  await Promise.all([one.stop(), two.stop()]);
});

test("files that cannot be served are named", () => {
  for (const [server, expected] of [
    [{ tls_key: undefined }, /go together/],
    [{ tls_key: file("second.key") }, /second.key is not the key of/],
    [{ tls_key: file("first.pem") }, /first.pem has no private key/],
    [{ tls_cert: file("first.key") }, /first.key has no certificate/],
    [{ tls_cert: "missing.pem" }, /cannot read .*missing.pem/],
    [{ replica_url: "http://127.0.0.1:1" }, /must be an https URL/],
  ] as const) {
    for (const name of ["serve", "check"]) {
      const { command, args } = mullion(writeConfig(config(server, { apps: {} })), name);
      const { status, stdout, stderr } = spawnSync(command, args, { encoding: "utf8" });
      assert.ok(status);
      assert.match(stdout + stderr, expected);
    }
  }
});
