/** Every tool of the corpus, through the binary, in each form and era. */

import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { basename } from "node:path";
import { after, test } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { readJson, shared } from "./support/files.ts";
import { post, REVISIONS, type Revision, textOf, type ToolResult } from "./support/rpc.ts";
import { sample } from "./support/samples.ts";
import { serve } from "./support/servers.ts";
import { callFor, FORMS, type Tool } from "./support/surface.ts";

const files = readdirSync(shared("corpus")).map((file) => ({
  app: basename(file, ".json"),
  path: shared(`corpus/${file}`),
}));
const actions = files.flatMap(({ app, path }) =>
  readJson<{ tools: Tool[] }>(path).tools.map((tool) => ({ app, tool })),
);

const ajv = new Ajv2020({ strict: false, validateFormats: false });
for (const revision of REVISIONS) ajv.addSchema(readJson(shared(`mcp-schema/${revision}.json`)), revision);

function assertValid(schema: object | string, value: unknown, what: string): void {
  assert.ok(ajv.validate(schema, value), `${what}: ${ajv.errorsText()}`);
}

async function resultOf<T>(url: string, revision: Revision, type: string, method: string, params = {}): Promise<T> {
  const { result, error } = await post<T>(url, revision, method, params);
  assert.ifError(error);
  assertValid(`${revision}#/$defs/${type}`, result, type);
  return result!;
}

const replay = (path: string): object => ({
  command: "python3",
  args: [shared("tools/replay_server.py"), path, "--page", "20"],
  bind: { "*": ["all"] },
});
const apps = Object.fromEntries(files.map(({ app, path }) => [app, replay(path)]));
const gateway = await serve({ users: { tester: {} }, groups: { all: ["tester"] }, apps }, "--as", "tester");
after(() => gateway.stop());

for (const form of FORMS) {
  for (const revision of REVISIONS) {
    test(`${form}, in ${revision}, each action is listed and gets its arguments unchanged`, async () => {
      const url = `${gateway.url}?form=${form}`;
      const listed = await resultOf<{ tools: Tool[] }>(url, revision, "ListToolsResult", "tools/list");
      const tools = listed.tools.filter((tool) => !tool.name.startsWith("mullion_"));
      assert.equal(actions.length, 416);
      assert.ok(form === "flat" ? tools.length === actions.length : tools.length <= 128, `${tools.length} tools`);
      // The corpus names older dialects, which Ajv would refuse unread.
      const schemas = new Map(tools.map((tool) => [tool.name, { ...tool.inputSchema, $schema: undefined }]));

      for (const { app, tool } of actions) {
        const input = sample(tool.inputSchema) as object;
        const call = callFor(tools, app, tool.name, input);
        assertValid(schemas.get(call.name)!, call.arguments, `${app}: ${tool.name}`);
        const result = await resultOf<ToolResult>(url, revision, "CallToolResult", "tools/call", call);
        assert.ok(!result.isError, textOf(result));
        const { params } = JSON.parse(textOf(result));
        assert.equal(params.name, tool.name);
        assert.equal(JSON.stringify(params.arguments), JSON.stringify(input));
      }
    });
  }
}
