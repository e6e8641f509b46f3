from typing import Annotated

from fastmcp import Context
from fastmcp.exceptions import ToolError
from pydantic import BaseModel, Field

Id = Annotated[int, "The issue's number."]
Title = Annotated[str, Field(description="One line that says what is wrong.", min_length=1)]


class Issue(BaseModel):
    id: int
    title: str
    assignee: str | None
    closed: bool
    comments: str


class Issues(BaseModel):
    issues: list[Issue]


async def every(ctx: Context, statement: str, *values: object) -> Issues:
    rows = await ctx.lifespan_context["db"].execute_fetchall(statement, values)
    return Issues(issues=[Issue(**row) for row in rows])


async def one(ctx: Context, statement: str, *values: object) -> Issue:
    if issues := (await every(ctx, statement, *values)).issues:
        return issues[0]
    raise ToolError("There is no such issue.")
