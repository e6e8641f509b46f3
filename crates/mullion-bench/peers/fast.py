"""The benchmark's tools on FastMCP: python3 fast.py TOOLS_FILE"""

import json
import socket
import sys
from pathlib import Path
from typing import Any

import uvicorn
from fastmcp import FastMCP
from fastmcp.tools import Tool, ToolResult


class Echo(Tool):
    async def run(self, arguments: dict[str, Any]) -> ToolResult:
        return ToolResult(content=arguments["text"])


def main() -> None:
    server = FastMCP("bench")
    for tool in json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")):
        server.add_tool(Echo(name=tool["name"], description=tool["description"], parameters=tool["inputSchema"]))
    app = server.http_app(path="/mcp", json_response=True, stateless_http=True)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600)).run(sockets=[listener])


if __name__ == "__main__":
    main()
