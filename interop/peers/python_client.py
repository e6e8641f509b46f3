"""Drives the official Python client.

Usage: python_client.py MODE TARGET. Once connected, it writes the revision. Each line of input is then a tool call,
or `null` to list the tools. Each line of output holds a `result` or an `error`.
"""

import asyncio
import json
import sys
from typing import Any, NotRequired, TypedDict

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client import Transport
from mcp.client.streamable_http import streamable_http_client


class Target(TypedDict):
    url: NotRequired[str]
    key: NotRequired[str]
    command: NotRequired[str]
    args: NotRequired[list[str]]


class Call(TypedDict):
    name: str
    arguments: dict[str, Any]


async def answer(client: Client, call: Call | None) -> dict[str, Any]:
    try:
        result = await (client.call_tool(call["name"], call["arguments"]) if call else client.list_tools())
    except MCPError as error:
        return {"error": {"code": error.code, "message": error.message}}
    return {"result": result.model_dump(mode="json", by_alias=True, exclude_none=True)}


async def main(mode: str, target: Target) -> None:
    async with httpx2.AsyncClient(timeout=None, trust_env=False) as http:
        server: Transport | StdioServerParameters
        if "url" in target:
            http.headers["Authorization"] = f"Bearer {target['key']}"
            server = streamable_http_client(target["url"], http_client=http)
        else:
            server = StdioServerParameters(command=target["command"], args=target["args"])
        async with Client(server, mode=mode) as client:
            print(json.dumps({"result": client.protocol_version}), flush=True)
            while line := await asyncio.to_thread(sys.stdin.readline):
                print(json.dumps(await answer(client, json.loads(line))), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1], json.loads(sys.argv[2])))
