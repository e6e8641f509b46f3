from db import Issue, Title, one
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": False})
async def issues_create(ctx: Context, title: Title) -> Issue:
    """Open an issue."""
    return await one(ctx, "INSERT INTO issues (title) VALUES (?) RETURNING *", title)
