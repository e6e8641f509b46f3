/**
 * An MCP server that misbehaves when a call tells it to.
 *
 * Usage: unruly-server.ts stdio|http FOLDER. It appends each call's id to FOLDER/calls before acting on it. On stdio
 * it also starts a child that it never stops, and appends both process ids to FOLDER/pids.
 */

import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Writable } from "node:stream";
import { json } from "node:stream/consumers";

export type Fault = "die" | "hang" | "notices" | "garbage" | "stderr" | "oversize" | "twice";

interface Request {
  id?: number | string;
  method?: string;
  params: { arguments: { id: string; fault?: Fault } };
}

/** The way back to the gateway. */
interface Channel {
  send(line: string): Promise<void>;
  die(): void;
  hang(): void;
}

const FLOOD = 5000;
const FILLER = "x".repeat(200);
const WORK = { name: "work", inputSchema: { type: "object" } };
const [transport, folder] = process.argv.slice(2);

const write = (stream: Writable, text: string): Promise<void> =>
  new Promise((done) => stream.write(text, () => done()));
const message = (members: object): string => JSON.stringify({ jsonrpc: "2.0", ...members });

async function answer({ id, method, params }: Request, channel: Channel): Promise<void> {
  const reply = (result: object): Promise<void> => channel.send(message({ id, result }));
  switch (method) {
    case "initialize":
      return reply({
        protocolVersion: "2025-11-25",
        capabilities: { tools: { listChanged: true }, logging: {} },
        serverInfo: { name: "unruly", version: "1" },
      });
    case "ping":
    case "logging/setLevel":
      return reply({});
    case "tools/list":
      return reply({ tools: [WORK] });
    case "tools/call":
      return work(params.arguments, channel, (text) => reply({ content: [{ type: "text", text }] }));
    default:
      return channel.send(message({ id, error: { code: -32601, message: "Method not found" } }));
  }
}

async function work(
  { id, fault }: Request["params"]["arguments"],
  channel: Channel,
  reply: (text: string) => Promise<void>,
): Promise<void> {
  appendFileSync(join(folder, "calls"), `${id}\n`);
  switch (fault) {
    case "die":
      return channel.die();
    case "hang":
      return channel.hang();
    case "oversize":
      return reply(FILLER.repeat(FLOOD * 8));
    case "notices":
      for (let sent = 0; sent < FLOOD; sent += 2) {
        await channel.send(message({ method: "notifications/message", params: { level: "info", data: FILLER } }));
        await channel.send(message({ method: "notifications/tools/list_changed" }));
      }
      break;
    case "garbage":
      for (let sent = 0; sent < FLOOD; sent++) await channel.send(`{"${FILLER}`);
      break;
    case "stderr":
      await write(process.stderr, `${FILLER}\n`.repeat(FLOOD));
      break;
    case "twice":
      await reply(id);
  }
  await reply(id);
}

const expectsAnswer = (request: Request): boolean => request.id !== undefined && request.method !== undefined;

if (transport === "stdio") {
  const child = spawn("sleep", ["3600"], { stdio: "inherit" });
  appendFileSync(join(folder, "pids"), `${process.pid}\n${child.pid}\n`);
  const channel: Channel = {
    send: (line) => write(process.stdout, `${line}\n`),
    die: () => process.kill(process.pid, "SIGKILL"),
    // Blocked with a handler in place, it heeds nothing but SIGKILL.
    hang() {
      process.on("SIGTERM", () => {});
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    },
  };
  for await (const line of createInterface(process.stdin)) {
    const request: Request = JSON.parse(line);
    if (expectsAnswer(request)) void answer(request, channel);
  }
} else {
  const server = createServer(async (incoming, response) => {
    if (incoming.method !== "POST") return response.writeHead(405).end();
    const request = (await json(incoming).catch(() => ({}))) as Request;
    if (!expectsAnswer(request)) return response.writeHead(202).end();
    let isHung = false;
    response.setHeader("content-type", "text/event-stream");
    await answer(request, {
      send: (line) => write(response, `data: ${line}\n\n`),
      die: () => server.closeAllConnections(),
      hang: () => (isHung = true),
    });
    if (!isHung) response.end();
  });
  server.listen(0, "127.0.0.1", () => {
    console.error(`Serving MCP at http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`);
  });
}
