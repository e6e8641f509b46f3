from db import Id, Issue, one
from fastmcp import Context
from fastmcp.exceptions import ToolError
from fastmcp.tools import tool


@tool(annotations={"destructiveHint": True, "idempotentHint": True})
async def issues_assign(ctx: Context, id: Id, assignee: str) -> Issue:
    """Give an issue to someone on the team."""
    if assignee not in (team := ctx.lifespan_context["team"]):
        raise ToolError(f"`assignee` must be one of {team}.")
    return await one(ctx, "UPDATE issues SET assignee = ? WHERE id = ? RETURNING *", assignee, id)
