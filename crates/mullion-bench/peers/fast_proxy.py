"""FastMCP's proxy: python3 fast_proxy.py http URL, or python3 fast_proxy.py stdio COMMAND ARGUMENT..."""

import asyncio
import socket
import sys

import uvicorn
from fastmcp import Client
from fastmcp.client.transports import StdioTransport, StreamableHttpTransport
from fastmcp.server import create_proxy


async def main() -> None:
    mode, target, *arguments = sys.argv[1:]
    transport = StdioTransport(target, arguments) if mode == "stdio" else StreamableHttpTransport(target)
    # A client that is connected already is used for every request, which is the fastest way.
    async with Client(transport) as client:
        proxy = create_proxy(client)
        if mode == "stdio":
            return await proxy.run_stdio_async(show_banner=False)
        app = proxy.http_app(path="/mcp", json_response=True, stateless_http=True)
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        print(listener.getsockname()[1], flush=True)
        await uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=600)).serve(sockets=[listener])


if __name__ == "__main__":
    asyncio.run(main())
