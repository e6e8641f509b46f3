from typing import Annotated

from db import Issues, every
from fastmcp import Context
from fastmcp.tools import tool


@tool(annotations={"readOnlyHint": True})
async def issues_search(ctx: Context, text: Annotated[str, "What the title holds."]) -> Issues:
    """Find issues by their title."""
    return await every(ctx, "SELECT * FROM issues WHERE instr(lower(title), lower(?)) LIMIT 50", text)
