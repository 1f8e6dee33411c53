"""A chat service in which a user types while the agent works. Any worker can serve any chat.

Needs drift-guard[langgraph], fastapi, uvicorn, langchain-openai, langgraph-checkpoint-sqlite, and
OPENAI_API_KEY (and OPENAI_BASE_URL for another server). In this directory, run:

    uvicorn chat:app --workers 2 --timeout-graceful-shutdown 1

It has no accounts: whoever knows a chat's id can read it and write to it.
"""

import asyncio
import logging
import os
from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any
from uuid import UUID

from drift_guard import Events, Mailboxes, Refused, RunClaim, StoreError
from drift_guard.langgraph import DriftGuardMiddleware
from fastapi import Body, Depends, FastAPI, Header, HTTPException
from fastapi.responses import FileResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from langchain.agents import create_agent
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

log = logging.getLogger("chat")
# One mailbox for each chat. A dead worker's chats go to another when the lease has run out.
boxes = Mailboxes(
    store=os.environ.get("CHAT_STORE", "mail.db"), lease=os.environ.get("CHAT_LEASE", "15s")
)


async def set_timer(seconds: int) -> str:
    """Waits for that many seconds."""
    await asyncio.sleep(seconds)
    return f"{seconds} seconds have passed"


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
            middleware=[DriftGuardMiddleware(boxes)],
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


@app.post("/chats/{chat}/messages")
async def send(chat: UUID, text: Annotated[str, Body(embed=True)]) -> int:
    try:
        return (await boxes[str(chat)].send_async(text, kind="user")).seq
    except (ValueError, Refused) as error:
        raise HTTPException(422, str(error)) from error
    except StoreError as error:
        raise HTTPException(503, f"the store failed: {error.kind}") from error


async def subscribe(chat: UUID, last_event_id: Annotated[str, Header()] = "oldest") -> Events:
    """A browser that reconnects, to any worker, sends the id of the last event that it got."""
    try:
        return await boxes[str(chat)].events_async(since=last_event_id)
    except ValueError as error:
        raise HTTPException(422, str(error)) from error


@app.get("/chats/{chat}/events", response_class=EventSourceResponse)
async def events(
    chat: UUID, subscription: Annotated[Events, Depends(subscribe)]
) -> AsyncIterable[ServerSentEvent]:
    async for event in subscription:
        message = await boxes[event.agent].message_async(event.seq)
        data = {"seq": event.seq, "fate": event.fate, "text": message and message.text}
        yield ServerSentEvent(data=data, id=event.position)


@app.get("/chats/{chat}/answers")
async def answers(chat: UUID) -> list[str]:
    state = await app.state.agent.aget_state({"configurable": {"thread_id": str(chat)}})
    return [it.text for it in state.values.get("messages", []) if it.type == "ai" and it.text]
