"""FastMCP's bridge to a REST API: python3 fast_openapi.py DOCUMENT BASE_URL"""

import json
import socket
import sys
from pathlib import Path

import httpx2
import uvicorn
from fastmcp import FastMCP


def main() -> None:
    document = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    client = httpx2.AsyncClient(base_url=sys.argv[2], trust_env=False)
    server = FastMCP.from_openapi(document, client=client, mcp_names={"echo": "bench_echo"})
    app = server.http_app(path="/mcp", json_response=True, stateless_http=True)
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600)).run(sockets=[listener])


if __name__ == "__main__":
    main()
