/** A handshake-era server on stdio, whose tools each do one thing that real servers do. */

import { createInterface } from "node:readline";

interface Request {
  id?: number;
  method?: string;
  params: { name: string; capabilities: object };
}

const TOOLS = ["log_reply", "lose_id", "fail", "capabilities", "authorize", "finish_authorizing"];
const AUTHORIZATION = { mode: "url", elicitationId: "e1", url: "https://example.com/connect", message: "Connect" };

let capabilities: object = {};
let isAuthorized = false;

const line = (members: object): string => JSON.stringify({ jsonrpc: "2.0", ...members });
const send = (members: object): void => console.log(line(members));
const said = (text: string): object => ({ content: [{ type: "text", text }] });

function call(id: number, name: string): void {
  switch (name) {
    case "log_reply":
      console.log(`debug: sent ${line({ id, result: said("logged") })}`);
      console.log(line({ id, result: said("logged"), level: "debug" }));
      return send({ id, result: said("real") });
    case "lose_id":
      return send({ id: null, error: { code: -32603, message: "Lost" } });
    case "fail":
      return send({ id, error: { code: 7, message: "No", data: null, traceId: "t-1" } });
    case "capabilities":
      return send({ id, result: said(JSON.stringify(capabilities)) });
    case "authorize":
      if (isAuthorized) return send({ id, result: said("authorized") });
      return send({ id, error: { code: -32042, message: "Connect first", data: { elicitations: [AUTHORIZATION] } } });
    case "finish_authorizing":
      isAuthorized = true;
      send({ method: "notifications/elicitation/complete", params: { elicitationId: AUTHORIZATION.elicitationId } });
      return send({ id, result: said("finished") });
  }
}

for await (const text of createInterface(process.stdin)) {
  const { id, method, params }: Request = JSON.parse(text);
  if (id === undefined) continue;
  if (method === "initialize") {
    capabilities = params.capabilities;
    const serverInfo = { name: "quirky", version: "1" };
    send({ id, result: { protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo } });
  } else if (method === "tools/list") {
    send({ id, result: { tools: TOOLS.map((name) => ({ name, inputSchema: { type: "object" } })) } });
  } else if (method === "tools/call") {
    call(id, params.name);
  } else {
    send({ id, error: { code: -32601, message: "Method not found" } });
  }
}
