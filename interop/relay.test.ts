/** What passes between `server-everything`, which speaks the handshake era, and clients of both eras. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { after, before, describe, test } from "node:test";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import * as v1 from "@modelcontextprotocol/sdk/types.js";
import { connectV1, connectV2, type Target } from "./support/clients.ts";
import { textOf, type ToolResult } from "./support/rpc.ts";
import { type Config, mullion, script, serve, start, writeConfig } from "./support/servers.ts";
import type { Call } from "./support/surface.ts";
import { until } from "./support/wait.ts";

const DOCUMENT = "demo://resource/static/document/architecture.md";
const CAPABILITIES = { elicitation: {}, sampling: {} };
const FORM = { action: "accept", content: { name: "support-bot", interpretation: "programming" } } as const;
const COMPLETION = { role: "assistant", model: "none", content: { type: "text", text: "forty-two" } } as const;

/** A client that answers every question, and keeps what it is told. */
interface Listener {
  client: Awaited<ReturnType<typeof connectV1 | typeof connectV2>>;
  logs: unknown[];
  updated: string[];
  call(call: Call, onprogress?: (report: { progress: number }) => void): Promise<unknown>;
  /** Fails unless the call becomes a task. */
  callAsTask(call: Call): Promise<unknown>;
  subscribe(uri: string): Promise<unknown>;
  close(): Promise<unknown>;
}

async function handshakeListener(target: Target): Promise<Listener> {
  const client = await connectV1(target, CAPABILITIES);
  const logs: unknown[] = [];
  const updated: string[] = [];
  client.setRequestHandler(v1.ElicitRequestSchema, () => FORM);
  client.setRequestHandler(v1.CreateMessageRequestSchema, () => COMPLETION);
  client.setNotificationHandler(v1.LoggingMessageNotificationSchema, ({ params }) => void logs.push(params.data));
  client.setNotificationHandler(v1.ResourceUpdatedNotificationSchema, ({ params }) => void updated.push(params.uri));
  await client.setLoggingLevel("debug");
  return {
    client,
    logs,
    updated,
    call: (call, onprogress) => client.callTool(call, undefined, { onprogress }),
    async callAsTask(call) {
      const stream = client.experimental.tasks.callToolStream(call, undefined, { task: {} });
      const messages = await Array.fromAsync(stream);
      const last = messages.at(-1);
      assert.equal(messages[0].type, "taskCreated");
      assert.ok(last?.type === "result", JSON.stringify(last));
      return last.result;
    },
    subscribe: (uri) => client.subscribeResource({ uri }),
    close: () => client.close(),
  };
}

async function statelessListener(target: Target): Promise<Listener> {
  const tasks = new TasksClientExtension();
  const client = await connectV2(target, { capabilities: CAPABILITIES, extensions: [tasks] });
  const logs: unknown[] = [];
  const updated: string[] = [];
  client.setRequestHandler("elicitation/create", () => FORM);
  client.setRequestHandler("sampling/createMessage", () => COMPLETION);
  client.setNotificationHandler("notifications/message", ({ params }) => void logs.push(params.data));
  client.setNotificationHandler("notifications/resources/updated", ({ params }) => void updated.push(params.uri));
  const _meta = { "io.modelcontextprotocol/logLevel": "debug" };
  return {
    client,
    logs,
    updated,
    call: (call, onprogress) => client.callTool({ ...call, _meta }, { onprogress }),
    async callAsTask(call) {
      const outcome = await tasks.callTool(call);
      assert.ok(outcome.kind === "task");
      const { taskId } = outcome.task;
      const ended = await tasks.waitFor(taskId, {
        async onUpdate(task) {
          if (task.status !== "input_required") return;
          await tasks.update(taskId, Object.fromEntries(Object.keys(task.inputRequests).map((key) => [key, FORM])));
        },
      });
      assert.ok(ended.status === "completed", JSON.stringify(ended));
      return ended.result;
    },
    subscribe: (uri) => client.listen({ resourceSubscriptions: [uri] }),
    close: () => client.close(),
  };
}

const key = randomUUID();
const configFor = (upstream: object): Config => ({
  users: { tester: { key } },
  groups: { all: ["tester"] },
  apps: { everything: { ...upstream, bind: { "*": ["all"] } } },
});

const local = configFor({ command: "mcp-server-everything" });
const remote = await start(script("everything-http.ts"));
const gateways = await Promise.all([
  serve(local),
  serve(configFor({ url: remote.url })),
  serve(configFor({ url: new URL("/sse", remote.url).href })),
]);
after(() => Promise.all([...gateways, remote].map((server) => server.stop())));

const [toStdio, toHttp, toSse] = gateways.map(({ url }) => ({ url, key }));
const routes: Record<string, Target> = {
  "over stdio, to a server on stdio": mullion(writeConfig(local), "stdio", "--as", "tester"),
  "over HTTP, to a server on stdio": toStdio,
  "over HTTP, to a server on HTTP": toHttp,
  "over HTTP, to a server on HTTP+SSE": toSse,
};

const tool = (name: string, input = {}): Call => ({ name: `everything_${name}`, arguments: input });
const text = async (result: Promise<unknown>): Promise<string> => textOf((await result) as ToolResult);

for (const [era, connect] of Object.entries({ handshake: handshakeListener, stateless: statelessListener })) {
  for (const [route, target] of Object.entries(routes)) {
    describe(`a ${era} client ${route}`, () => {
      let listener: Listener;
      before(async () => void (listener = await connect(target)));
      after(() => listener.close());

      test("fills in a form", async () => {
        assert.match(await text(listener.call(tool("trigger-elicitation-request"))), /Name: support-bot/);
      });

      test("lends its model", async () => {
        assert.match(await text(listener.call(tool("trigger-sampling-request", { prompt: "Why?" }))), /forty-two/);
      });

      test("follows progress", async () => {
        const steps: number[] = [];
        const call = tool("trigger-long-running-operation", { duration: 1, steps: 4 });
        await listener.call(call, ({ progress }) => steps.push(progress));
        // A client may drop the last report, which arrives together with the result.
        assert.deepEqual(steps.slice(0, 3), [1, 2, 3]);
      });

      test("hears what is logged during its calls", async () => {
        // The server ties the message to no call, and over HTTP it may follow the result, so another call stays open.
        await until("a message is logged", async () => {
          const open = listener.call(tool("trigger-long-running-operation", { duration: 0.5, steps: 1 }));
          await listener.call(tool("toggle-simulated-logging"));
          await listener.call(tool("toggle-simulated-logging"));
          await open;
          return listener.logs.some((data) => /level.message/.test(`${data}`));
        });
      });

      test("runs a task that asks a question", async () => {
        const research = tool("simulate-research-query", { topic: "python", ambiguous: true });
        assert.match(await text(listener.callAsTask(research)), /Clarification\*\*: programming/);
      });

      test("hears of updates to a resource", async (t) => {
        await listener.subscribe(DOCUMENT);
        const toggle = () => listener.call(tool("toggle-subscriber-updates"));
        await toggle();
        t.after(toggle);
        await until("an update arrives", () => listener.updated.includes(DOCUMENT));
      });

      test("reaches prompts, completions and resources", async () => {
        const { client } = listener;
        const prompt = await client.getPrompt({ name: "everything_args-prompt", arguments: { city: "Oslo" } });
        assert.match(JSON.stringify(prompt.messages), /Oslo/);
        const ref = { type: "ref/prompt", name: "everything_completable-prompt" } as const;
        const { completion } = await client.complete({ ref, argument: { name: "department", value: "E" } });
        assert.deepEqual(completion.values, ["Engineering"]);
        for (const uri of [DOCUMENT, "demo://resource/dynamic/text/7"]) {
          assert.equal((await client.readResource({ uri })).contents[0].uri, uri);
        }
      });
    });
  }
}
