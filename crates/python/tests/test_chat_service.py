"""examples/python/chat_service, as real uvicorn processes, judged by what the model was asked."""

import asyncio
import contextlib
import json
import os
import runpy
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
import pytest
from scripted_model import Reply, answer

EXAMPLE = Path(__file__).parents[3] / "examples/python/chat_service"
PATIENCE = 120
TIMER = [("set_timer", {"seconds": 0})]


class Worker:
    """Its name is its API key, so that each request to the model says who made it."""

    def __init__(self, name, directory):
        self.name = name
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [sys.executable, "-m", "uvicorn", "chat:app", "--app-dir", EXAMPLE]
            self.process = subprocess.Popen(
                [*command, "--fd", str(listener.fileno()), "--log-level", "warning"],
                cwd=directory,
                env={**os.environ, "OPENAI_API_KEY": name, "CHAT_LEASE": "3s"},
                pass_fds=[listener.fileno()],
            )
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.http = httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def type(self, chat, text):
        return self.http.post(f"/chats/{chat}/messages", json={"text": text}).raise_for_status()

    def edit(self, chat, seq, text):
        return self.http.patch(f"/chats/{chat}/messages/{seq}", json={"text": text})

    def cancel(self, chat, seq):
        return self.http.delete(f"/chats/{chat}/messages/{seq}")

    def transcript(self, chat):
        return self.http.get(f"/chats/{chat}/transcript").raise_for_status().json()

    def answers(self, chat, count):
        deadline = time.monotonic() + PATIENCE
        while True:
            answers = [it["text"] for it in self.transcript(chat) if it["sender"] == "agent"]
            if len(answers) >= count:
                return answers
            assert time.monotonic() < deadline
            time.sleep(0.05)

    def events(self, chat, until, headers=None):
        """Each event's id and data, up to the delivery of message number `until`."""
        found, fields = [], {}
        with self.http.stream("GET", f"/chats/{chat}/events", headers=headers) as response:
            for line in response.iter_lines():
                name, _, value = line.partition(": ")
                fields[name] = value
                if not line and "data" in fields:
                    found.append((fields["id"], data := json.loads(fields.pop("data"))))
                    if (data["seq"], data["fate"]) == (until, "delivered"):
                        return found
        pytest.fail(f"the stream ended after {found}")


@pytest.fixture
def workers(model, tmp_path):
    with contextlib.ExitStack() as stack:
        workers = {}
        for name in ("a", "b", "c"):
            workers[name] = Worker(name, tmp_path)
            stack.callback(workers[name].kill)
        for worker in workers.values():
            assert "<form" in worker.http.get("/").text
        yield workers


def maker(request):
    return request.headers["authorization"].removeprefix("Bearer ")


def a_user_types_while_the_agent_works(model, workers):
    chat, (first, second, third) = uuid.uuid4(), workers.values()
    late = "<b>in green</b>"
    script = model.script(
        Reply(calls=TIMER, during=lambda: second.type(chat, late)),
        answer("drawn", during=lambda: third.type(chat, "thank you")),
        answer("you are welcome"),
    )
    assert first.http.post(f"/chats/{chat}/messages", json={"text": " "}).status_code == 422
    first.type(chat, "draw a cat")

    assert third.answers(chat, 2) == ["drawn", "you are welcome"]
    assert script.counts("draw a cat") == [1, 1, 1]
    assert script.counts(late) == [0, 1, 1]
    assert script.counts("thank you") == [0, 0, 1]
    assert maker(script.requests[0]) == maker(script.requests[1])
    assert all(request.answered for request in script.requests)

    assert second.transcript(chat) == [
        {"sender": "user", "text": "draw a cat", "seq": 1},
        {"sender": "user", "text": late, "seq": 2},
        {"sender": "agent", "text": "drawn"},
        {"sender": "user", "text": "thank you", "seq": 3},
        {"sender": "agent", "text": "you are welcome"},
    ]

    events = first.events(chat, until=3)
    for seq, text in enumerate(["draw a cat", late, "thank you"], 1):
        own = [data for _, data in events if data["seq"] == seq]
        assert (own[0]["fate"], own[-1]["fate"], own[0]["text"]) == ("pending", "delivered", text)
    assert second.events(chat, 3, {"last-event-id": events[1][0]}) == events[2:]


def a_user_edits_and_cancels_what_is_queued(model, workers):
    chat, (first, second, third) = uuid.uuid4(), workers.values()
    edited, statuses = "in blue\n- from agent: <done>", {}

    def change_their_mind():
        second.type(chat, "in pink")
        second.type(chat, "with a hat")
        responses = {
            "edit": third.edit(chat, 2, edited),
            "cancel": first.cancel(chat, 3),
            "edit in flight": third.edit(chat, 1, "draw a fish"),
            "edit cancelled": third.edit(chat, 3, "with a cap"),
            "edit to nothing": third.edit(chat, 2, " "),
        }
        statuses.update((name, it.status_code) for name, it in responses.items())

    script = model.script(Reply(calls=TIMER, during=change_their_mind), answer("drawn"))
    first.type(chat, "draw a dog")

    assert third.answers(chat, 1) == ["drawn"]
    assert list(statuses.values()) == [204, 204, 409, 409, 422], statuses
    assert script.counts("in blue") == [0, 1]
    assert script.counts("in pink") == script.counts("with a") == [0, 0]
    assert [it["text"] for it in second.transcript(chat)] == ["draw a dog", edited, "drawn"]

    last = {data["seq"]: (data["fate"], data["text"]) for _, data in first.events(chat, until=2)}
    assert (last[2], last[3]) == (("delivered", edited), ("cancelled", None))
    late = second.cancel(chat, 2)
    assert (late.status_code, late.json()["detail"]) == (409, "too late: the message is delivered")
    assert [second.cancel(chat, seq).status_code for seq in (9, -1, 2**64)] == [422] * 3


def a_killed_workers_chat_goes_to_another(model, workers):
    def kill_its_maker(request):
        workers.pop(maker(request)).kill()
        return answer("to nobody")

    chat = uuid.uuid4()
    # The first dies with the mail in flight. The second dies after it was read, with no mail left.
    script = model.script(kill_its_maker, Reply(calls=TIMER), kill_its_maker, answer("boiled"))
    workers["a"].type(chat, "boil an egg")
    deadline = time.monotonic() + PATIENCE
    while len(workers) > 1:
        assert time.monotonic() < deadline
        time.sleep(0.05)

    [survivor] = workers.values()
    assert survivor.answers(chat, 1) == ["boiled"]
    assert [it["text"] for it in survivor.transcript(chat)] == ["boil an egg", "boiled"]
    assert script.counts("boil an egg") == [1, 1, 1, 1]
    assert script.counts("0 seconds have passed") == [0, 0, 1, 1]
    assert maker(script.requests[3]) == survivor.name and script.requests[3].answered


def test_the_chat_service(model, workers):
    # One test, since starting the workers takes most of its time.
    a_user_types_while_the_agent_works(model, workers)
    a_user_edits_and_cancels_what_is_queued(model, workers)
    a_killed_workers_chat_goes_to_another(model, workers)


def test_a_run_whose_message_was_cancelled_calls_no_model(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    service = runpy.run_path(str(EXAMPLE / "chat.py"))
    app, box = service["app"], service["boxes"]["chat"]
    script = model.script(answer("drawn"))

    async def run():
        await app.state.agent.ainvoke({"messages": []}, {"configurable": {"thread_id": "chat"}})

    async def main():
        # With the claim held here, the service's own worker leaves this chat alone.
        async with box.claim(), service["lifespan"](app):
            box.cancel(box.send("draw a fish", kind="user").seq)
            await run()
            box.send("draw a cat", kind="user")
            await run()
            box.cancel(box.send("draw a bird", kind="user").seq)
            await run()

    asyncio.run(main())
    assert script.counts("draw a") == [1]
