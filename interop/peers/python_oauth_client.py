"""Signs the official Python client in, with its own OAuth code.

Usage: python_oauth_client.py URL. It writes the address to open in a browser. For each line of input it then connects
and writes the names of its tools.
"""

import asyncio
import json
import sys

import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client


async def open_url(url: str) -> None:
    print(json.dumps(url), flush=True)


async def main(url: str) -> None:
    async with httpx2.AsyncClient(auth=BrowserAuth("Interop", open_url=open_url), timeout=None, trust_env=False) as http:
        while await asyncio.to_thread(sys.stdin.readline):
            async with Client(streamable_http_client(url, http_client=http), mode="legacy") as client:
                print(json.dumps([tool.name for tool in (await client.list_tools()).tools]), flush=True)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
