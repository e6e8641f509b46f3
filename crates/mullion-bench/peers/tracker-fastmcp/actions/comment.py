from db import Id, Issue, one
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": False})
async def issues_comment(ctx: Context, id: Id, text: str) -> Issue:
    """Add a comment to an issue."""
    return await one(
        ctx, "UPDATE issues SET comments = comments || ? || char(10) WHERE id = ? RETURNING *", text, id
    )
