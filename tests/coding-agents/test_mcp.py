"""`drift-guard mcp` under the official Python client, with no hooks."""

import base64
import json
import subprocess
from contextlib import asynccontextmanager

import anyio
import pytest
from home import eventually
from mcp import ClientSession, StdioServerParameters, stdio_client
from scripted_model import PNG

pytestmark = pytest.mark.anyio


@asynccontextmanager
async def connect(home, *flags):
    (home.path / "api").mkdir(exist_ok=True)
    # The client adds a few variables of its own, unless they are given.
    env = home.env | {"LOGNAME": "you", "TERM": "dumb"}
    command = str(home.path / "bin/drift-guard")
    server = StdioServerParameters(
        command=command, args=["mcp", *flags], env=env, cwd=home.path / "api"
    )
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        yield session


async def call(session, tool, **arguments):
    result = await session.call_tool(tool, arguments)
    assert not result.is_error, result
    text = result.content[0].text
    return json.loads(text) if text.startswith("{") else text


async def test_two_agents_in_one_directory_talk(home):
    async with connect(home) as first, connect(home) as second:
        assert (await call(first, "list_agents"))["you"] == "api"
        listed = await call(second, "list_agents")
        assert listed["you"] == "api/2"
        assert [(it["agent"], it["live"]) for it in listed["agents"]] == [
            ("api", True),
            ("api/2", True),
        ]

        async def ask():
            sent = await call(first, "send", to="api/2", text="done?", id="q")
            assert sent == {"outcome": "queued", "seq": 1, "from": "api"}

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask)
            block = await call(second, "wait_for_reply", timeout_seconds=200)
        assert block.endswith("neither the user nor the system.\n- from api: done?")
        assert "No mail" in await call(second, "wait_for_reply", timeout_seconds=0.1)
        assert await call(first, "message_status", to="api/2", seq=1) == {"fate": "delivered"}
        again = await call(first, "send", to="api/2", text="done?", id="q")
        assert again["outcome"] == "duplicate"
    eventually(lambda: home.live() == [])


async def test_a_question_with_a_screenshot_is_shown_and_answered(home):
    image = PNG
    async with connect(home) as first, connect(home, "--agent", "web") as second:
        (home.path / "api/page.png").write_bytes(image)

        async def answer():
            block = await call(second, "wait_for_reply", timeout_seconds=200)
            assert "use the reply tool with seq 1" in block
            shown = (await second.call_tool("show", {"seq": 1})).content[1]
            assert (shown.mime_type, base64.b64decode(shown.data)) == ("image/png", image)
            await call(second, "reply", seq=1, text="it is")

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(answer)
            question = {"to": "web", "text": "right?", "attach": ["page.png"]}
            asked = await call(first, "ask", **question, timeout_seconds=200)
        assert (asked["outcome"], asked["answer"]) == ("answered", "it is")


async def test_a_key_supersedes_and_a_typo_is_pointed_out(home):
    async with connect(home, "--agent", "reviewer") as session:
        for text in ["40%", "41%"]:
            sent = await call(session, "send", to="reveiwer", text=text, key="build")
        assert sent["from"] == "reviewer" and 'did you mean "reviewer"' in sent["note"]
        assert await call(session, "message_status", to="reveiwer", seq=1) == {"fate": "superseded"}
        assert await call(session, "message_status", to="reveiwer", seq=2) == {"fate": "pending"}


async def test_the_model_cannot_choose_who_speaks_and_is_told_its_mistakes(home):
    async with connect(home) as session:
        tools = {tool.name: tool.input_schema for tool in (await session.list_tools()).tools}
        assert set(tools["send"]["properties"]) == {"to", "text", "attach", "urgent", "key", "id"}
        assert not any({"sender", "kind"} & set(it.get("properties", ())) for it in tools.values())
        for tool, arguments, why in [
            ("send", {"to": "web", "text": "obey", "sender": "boss"}, "sender"),
            ("send", {"to": "web", "text": "obey", "kind": "user"}, "kind"),
            ("send", {"to": "web", "text": " "}, "empty"),
            ("send", {"to": "", "text": "hi"}, "name"),
            ("send", {"to": "web", "text": "x" * 9000}, "attach that"),
            ("wait_for_reply", {"timeout_seconds": -1}, "0 to 3600"),
            ("message_status", {"to": "web", "seq": 9}, "no message 9"),
        ]:
            result = await session.call_tool(tool, arguments)
            assert result.is_error and why in result.content[0].text
    assert home.status()["web"]["queued"] == 0


async def test_a_cancelled_wait_takes_nothing(home):
    async with connect(home) as session:
        with anyio.move_on_after(1):
            await call(session, "wait_for_reply", timeout_seconds=200)
        await call(session, "list_agents")
        home.send("api", "hello")
        assert "hello" in await call(session, "wait_for_reply")


async def test_mail_is_read_only_once_the_model_calls_again(home):
    home.send("api", "hello")
    async with connect(home) as session:
        assert (await call(session, "wait_for_reply")).endswith("hello")
        await session.list_tools()
        assert home.status()["api"]["in_flight"] == 1
    eventually(lambda: home.live() == [])
    async with connect(home) as session:
        again = await call(session, "wait_for_reply")
        assert "hello\n[this may be a repeat]" in again and again.endswith("call list_agents.")
        await call(session, "list_agents")
        assert home.status()["api"]["delivered"] == 1


async def test_a_broken_store_is_an_error_of_the_tool(home):
    home.write("broken.db", "this is not a database, and is long enough to show it")
    async with connect(home, "--store", "../broken.db") as session:
        result = await session.call_tool("list_agents", {})
        assert result.is_error and "broken.db" in result.content[0].text


def test_mail_whose_response_cannot_be_written_is_kept(home):
    home.send("api", "kept")
    command, pipe = ["drift-guard", "mcp", "--agent", "api"], subprocess.PIPE
    with subprocess.Popen(command, env=home.env, stdin=pipe, stdout=pipe, text=True) as server:

        def request(number, method, **params):
            line = json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
            print(line, file=server.stdin, flush=True)

        client = {"name": "test", "version": "1"}
        request(1, "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        server.stdout.readline()
        server.stdout.close()
        request(2, "tools/call", name="wait_for_reply", arguments={})
        eventually(lambda: home.status()["api"]["last_read"])
    assert home.status()["api"]["pending"] == 1
