from db import Id, Issue, one
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"readOnlyHint": True})
async def issues_get(ctx: Context, id: Id) -> Issue:
    """Read one issue."""
    return await one(ctx, "SELECT * FROM issues WHERE id = ?", id)
