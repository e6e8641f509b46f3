from typing import Annotated

from db import Issues, every
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"readOnlyHint": True})
async def issues_list(
    ctx: Context, closed: Annotated[bool, "List the closed ones in place of the open ones."] = False
) -> Issues:
    """List issues, newest first."""
    return await every(ctx, "SELECT * FROM issues WHERE closed = ? ORDER BY id DESC LIMIT 50", closed)
