from db import Id, Issue, Title, one
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": True, "idempotentHint": True})
async def issues_retitle(ctx: Context, id: Id, title: Title) -> Issue:
    """Change an issue's title."""
    return await one(ctx, "UPDATE issues SET title = ? WHERE id = ? RETURNING *", title, id)
