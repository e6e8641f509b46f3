from db import Id, Issue, one
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": True, "idempotentHint": True})
async def issues_close(ctx: Context, id: Id) -> Issue:
    """Close an issue."""
    return await one(ctx, "UPDATE issues SET closed = TRUE WHERE id = ? RETURNING *", id)
