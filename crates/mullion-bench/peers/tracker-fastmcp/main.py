"""Mullion's `tracker` example, written with FastMCP."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiosqlite
from actions.get import issues_get
from db import Id
from fastmcp import Context, FastMCP
from fastmcp.server.providers import FileSystemProvider

HERE = Path(__file__).parent


def tracker(path: str, team: list[str]) -> FastMCP:
    @asynccontextmanager
    async def lifespan(_: FastMCP) -> AsyncIterator[dict[str, object]]:
        async with aiosqlite.connect(path, isolation_level=None) as db:
            db.row_factory = aiosqlite.Row
            await db.execute((HERE / "schema.sql").read_text())
            yield {"db": db, "team": team}

    actions = FileSystemProvider(HERE / "actions")
    mcp = FastMCP("tracker", version="1.0.0", lifespan=lifespan, providers=[actions], mask_error_details=True)

    @mcp.resource("tracker://issues/{id}", mime_type="application/json")
    async def issue(ctx: Context, id: Id) -> str:
        return (await issues_get(ctx, id)).model_dump_json()

    @mcp.prompt
    async def triage(ctx: Context, id: Id) -> str:
        """Triage an issue."""
        return f"Who should take this issue, and how urgent is it?\n\n{(await issues_get(ctx, id)).title}"

    return mcp


if __name__ == "__main__":
    tracker(sys.argv[1], sys.argv[2:]).run()
