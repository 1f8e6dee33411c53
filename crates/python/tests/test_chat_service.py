"""examples/python/chat_service, as real uvicorn processes, judged by what the model was asked."""

import contextlib
import json
import os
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

    def answers(self, chat, count):
        deadline = time.monotonic() + PATIENCE
        while len(answers := self.http.get(f"/chats/{chat}/answers").json()) < count:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        return answers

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

    events = first.events(chat, until=3)
    for seq, text in enumerate(["draw a cat", late, "thank you"], 1):
        own = [data for _, data in events if data["seq"] == seq]
        assert (own[0]["fate"], own[-1]["fate"], own[0]["text"]) == ("pending", "delivered", text)
    assert second.events(chat, 3, {"last-event-id": events[1][0]}) == events[2:]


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
    assert script.counts("boil an egg") == [1, 1, 1, 1]
    assert script.counts("0 seconds have passed") == [0, 0, 1, 1]
    assert maker(script.requests[3]) == survivor.name and script.requests[3].answered


def test_the_chat_service(model, workers):
    # One test, since starting the workers takes most of its time.
    a_user_types_while_the_agent_works(model, workers)
    a_killed_workers_chat_goes_to_another(model, workers)
