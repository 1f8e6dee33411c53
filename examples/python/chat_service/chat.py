"""A chat service in which a user types while the agent works, and can edit or cancel a message
until the agent takes it. Any worker can serve any chat.

Needs drift-guard[langgraph], fastapi, uvicorn, langchain-openai, langgraph-checkpoint-sqlite, and
OPENAI_API_KEY (and OPENAI_BASE_URL for another server). In this directory, run:

    uvicorn chat:app --workers 2 --timeout-graceful-shutdown 1

It has no accounts: whoever knows a chat's id can read it and write to it.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterable, AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from drift_guard import Amended, Events, Mailboxes, ReadMail, Refused, RunClaim, StoreError
from drift_guard.langgraph import DriftGuardMiddleware, split_mail
from fastapi import Body, Depends, FastAPI, Header, HTTPException
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from langchain.agents import create_agent
from langchain.agents.middleware import before_model
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

Text = Annotated[str, Body(embed=True)]

log = logging.getLogger("chat")
# One mailbox for each chat. A dead worker's chats go to another when the lease has run out.
boxes = Mailboxes(
    store=os.environ.get("CHAT_STORE", "mail.db"), lease=os.environ.get("CHAT_LEASE", "15s")
)


async def set_timer(seconds: int) -> str:
    """Waits for that many seconds."""
    await asyncio.sleep(seconds)
    return f"{seconds} seconds have passed"


@before_model(can_jump_to=["end"])
def stop_without_a_prompt(state: Any, _runtime: Any) -> dict[str, Any] | None:
    """The message that started this run may have been cancelled since."""
    messages = state["messages"]
    return {"jump_to": "end"} if not messages or messages[-1].type == "ai" else None


async def run(agent: Any, claim: RunClaim) -> None:
    """Runs one chat's agent until it has answered. Mail that arrives meanwhile joins this run."""
    config = {"configurable": {"thread_id": claim.mailbox.name}}
    try:
        async with claim:
            unfinished = (await agent.aget_state(config)).next
            if not unfinished and not (await claim.mailbox.status_async()).pending:
                return
            # The mail is the prompt. Only tool calls that a dead worker left need resuming.
            start: Any = None if "tools" in unfinished else {"messages": []}
            async for _step in agent.astream(start, config, durability="sync"):
                if not claim.is_held:
                    break
    except Exception:  # Unread mail is offered again, after a pause.
        log.exception("the run of %s failed", claim.mailbox.name)


async def work(agent: Any, runs: set[asyncio.Task[None]]) -> None:
    """Starts a run for each chat that has mail and no worker."""
    while True:
        try:
            claim = await boxes.next_claim_async()
        except StoreError:
            log.exception("no chat can be claimed")
            await asyncio.sleep(5)
            continue
        task = asyncio.create_task(run(agent, claim))
        runs.add(task)
        task.add_done_callback(runs.discard)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncSqliteSaver.from_conn_string("history.db") as history:
        app.state.agent = create_agent(
            "openai:gpt-4o-mini",
            [set_timer],
            middleware=[DriftGuardMiddleware(boxes), stop_without_a_prompt],
            checkpointer=history,
        )
        runs: set[asyncio.Task[None]] = set()
        worker = asyncio.create_task(work(app.state.agent, runs))
        yield
        worker.cancel()
        await asyncio.gather(worker, *runs, return_exceptions=True)


app = FastAPI(lifespan=lifespan)


@app.get("/")
async def page() -> FileResponse:
    return FileResponse(Path(__file__).with_name("chat.html"))


@contextmanager
def http_errors() -> Iterator[None]:
    try:
        yield
    except (ValueError, Refused) as error:
        raise HTTPException(422, str(error)) from error
    except StoreError as error:
        raise HTTPException(503, f"the store failed: {error.kind}") from error


def check_in_time(amended: Amended) -> None:
    if not amended:
        raise HTTPException(409, f"too late: the message is {amended.fate}")


@app.post("/chats/{chat}/messages")
async def send(chat: UUID, text: Text) -> int:
    with http_errors():
        return (await boxes[str(chat)].send_async(text, kind="user")).seq


@app.patch("/chats/{chat}/messages/{seq}", status_code=204)
async def edit(chat: UUID, seq: int, text: Text) -> None:
    with http_errors():
        check_in_time(await boxes[str(chat)].edit_async(seq, text))


@app.delete("/chats/{chat}/messages/{seq}", status_code=204)
async def cancel(chat: UUID, seq: int) -> None:
    with http_errors():
        check_in_time(await boxes[str(chat)].cancel_async(seq))


async def subscribe(chat: UUID, last_event_id: Annotated[str, Header()] = "oldest") -> Events:
    """A browser that reconnects, to any worker, sends the id of the last event that it got."""
    with http_errors():
        return await boxes[str(chat)].events_async(since=last_event_id)


@app.get("/chats/{chat}/events", response_class=EventSourceResponse)
async def events(
    chat: UUID, subscription: Annotated[Events, Depends(subscribe)]
) -> AsyncIterable[ServerSentEvent]:
    async for event in subscription:
        message = await boxes[event.agent].message_async(event.seq)
        data = {"seq": event.seq, "fate": event.fate, "text": message and message.text}
        yield ServerSentEvent(data=data, id=event.position)


@app.get("/chats/{chat}/transcript")
async def transcript(chat: UUID) -> list[dict[str, Any]]:
    """The messages that the agent has read, as they were typed, and its answers."""
    state = await app.state.agent.aget_state({"configurable": {"thread_id": str(chat)}})
    lines: list[dict[str, Any]] = []
    for item in split_mail(state.values.get("messages", [])):
        if isinstance(item, ReadMail):
            lines.append({"sender": item.sender, "text": item.text, "seq": item.seq})
        elif item.type == "ai" and item.text:
            lines.append({"sender": "agent", "text": item.text})
    return lines
