"""A Python server whose patterns mean more to it than they do to JavaScript."""

from typing import Annotated

from mcp.server import MCPServer
from pydantic import Field

server = MCPServer("typed")


@server.tool()
def greet(
    name: Annotated[str, Field(pattern=r"^\w+$")],
    code: Annotated[str, Field(pattern="^[[:alpha:]]+$")] = "en",
    times: int = 1,
    titles: list[str] | None = None,
) -> str:
    """Repeats what it was given."""
    return f"{name} {code} {times} {titles}"


server.run()
