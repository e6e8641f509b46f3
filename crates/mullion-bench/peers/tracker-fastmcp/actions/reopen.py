from db import Id, Issue, one
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": True, "idempotentHint": True})
async def issues_reopen(ctx: Context, id: Id) -> Issue:
    """Open a closed issue again."""
    return await one(ctx, "UPDATE issues SET closed = FALSE WHERE id = ? RETURNING *", id)
