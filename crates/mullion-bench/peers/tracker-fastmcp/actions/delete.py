from db import Id, Issue, one
from fastmcp import Context
from fastmcp.exceptions import ToolError
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": True})
async def issues_delete(ctx: Context, id: Id) -> Issue:
    """Delete an issue, once the user agrees."""
    answer = await ctx.elicit(f"Delete issue {id}?", response_type=bool)
    if answer.action != "accept" or not answer.data:
        raise ToolError("The user did not agree.")
    return await one(ctx, "DELETE FROM issues WHERE id = ? RETURNING *", id)
