from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import pytest
from fastmcp import Client
from main import tracker

pytestmark = pytest.mark.asyncio


@asynccontextmanager
async def connect(agrees: bool) -> AsyncIterator[Client]:
    async def answer(*_: object) -> dict[str, bool]:
        return {"value": agrees}

    async with Client(tracker(":memory:", ["ada"]), elicitation_handler=answer, mode="legacy") as client:
        await client.call_tool("issues_create", {"title": "Leak"})
        yield client


async def test_only_the_team_is_assigned() -> None:
    async with connect(True) as client:
        for assignee, is_refused in [("ada", False), ("eve", True)]:
            result = await client.call_tool_mcp("issues_assign", {"id": 1, "assignee": assignee})
            assert result.is_error == is_refused


async def test_deleting_asks_the_user() -> None:
    for agrees in [True, False]:
        async with connect(agrees) as client:
            await client.call_tool_mcp("issues_delete", {"id": 1})
            assert (await client.call_tool_mcp("issues_get", {"id": 1})).is_error == agrees


async def test_the_resource_and_the_prompt_show_an_issue() -> None:
    async with connect(True) as client:
        assert "Leak" in str(await client.read_resource("tracker://issues/1"))
        assert "Leak" in str(await client.get_prompt("triage", {"id": "1"}))
