/** Three replicas on one store, behind nginx in round robin. */

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort, storeAt } from "./replicas-postgres.ts";
import type { connectV1, connectV2 } from "./support/clients.ts";
import { scratch } from "./support/files.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, serve, type Server } from "./support/servers.ts";
import { until } from "./support/wait.ts";

export const REPLICAS = 3;

export type Client = Awaited<ReturnType<typeof connectV1 | typeof connectV2>>;

/** The text of a call's result. It rejects if the call is refused, or its result is an error. */
export async function call(client: Client, name: string, input: Record<string, unknown> = {}): Promise<string> {
  const result = (await client.callTool({ name, arguments: input })) as ToolResult;
  assert.ok(!result.isError, textOf(result));
  return textOf(result);
}

export const succeeds = (attempt: Promise<unknown>): Promise<boolean> => attempt.then(() => true, () => false);

export interface Replica {
  port: number;
  server: Server;
  /** Starts it anew, at the same address. */
  restart(): Promise<void>;
}

/** `storePort` is where this replica reaches PostgreSQL. */
export async function startReplica(config: Config, storePort: number): Promise<Replica> {
  const port = await freePort();
  const own = { listen: `127.0.0.1:${port}`, replica_url: `http://127.0.0.1:${port}`, store: storeAt(storePort) };
  const start = (): Promise<Server> =>
    serve({ ...config, server: { secret: "the secret that the replicas share", ...config.server, ...own } });
  const replica: Replica = { port, server: await start(), restart: async () => void (replica.server = await start()) };
  return replica;
}

export interface ProxyOptions {
  port?: number;
  /** The paths of PEM files. */
  tls?: { certificate: string; key: string };
}

/** Gives the endpoint's URL. Each response names its replica in `X-Replica`. It ends with the test file. */
export async function startProxy(replicas: Replica[], { port, tls }: ProxyOptions = {}): Promise<string> {
  const [folder, address] = [scratch(), `127.0.0.1:${port ?? (await freePort())}`];
  const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`);
  const config = `
    daemon off; master_process off; pid pid;
    events {}
    http {
      access_log off;
      ${temporary.join(" ")}
      upstream mullion { ${replicas.map(({ port }) => `server 127.0.0.1:${port} fail_timeout=1s;`).join(" ")} }
      server {
        listen ${address}${tls ? ` ssl; ssl_certificate ${tls.certificate}; ssl_certificate_key ${tls.key}` : ""};
        location / {
          proxy_pass http://mullion;
          proxy_http_version 1.1;
          proxy_set_header Host $http_host;
          proxy_set_header X-Forwarded-For $remote_addr;
          proxy_set_header X-Forwarded-Proto $scheme;
          proxy_buffering off;
          add_header X-Replica $upstream_addr always;
        }
      }
    }`;
  writeFileSync(join(folder, "nginx.conf"), config);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-p", folder, "-c", "nginx.conf", "-e", "log"], { env, stdio: "ignore" });
  await once(nginx, "spawn");
  process.once("exit", () => nginx.kill());
  const url = `${tls ? "https" : "http"}://${address}/mcp`;
  await until("nginx listens", () => succeeds(fetch(new URL("/healthz", url))));
  return url;
}
