import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import aclosing, closing, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest
from drift_guard import Attachment, Mailbox, Mailboxes, ReadMail
from drift_guard.strands import DriftGuardPlugin, split_mail
from drivers import run_async
from drivers.strands import lookup_tool, model_at
from pydantic import BaseModel
from scripted_model import MODEL, PNG, Reply, answer, call, fail, full_context
from strands import Agent, InterventionHandler, ModelRetryStrategy, tool
from strands.agent import SlidingWindowConversationManager
from strands.context_manager import Offload
from strands.hooks import (
    AfterModelCallEvent,
    BeforeInvocationEvent,
    BeforeModelCallEvent,
    BeforeToolCallEvent,
    MessageAddedEvent,
)
from strands.interventions import Deny, Guide, Proceed
from strands.middleware import InvokeModelStage
from strands.models import BedrockModel
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder, Swarm
from strands.session import FileSessionManager, SnapshotSessionManager
from strands.storage import InMemoryStorage, LocalFileStorage
from strands.tools.executors import SequentialToolExecutor
from strands.vended_plugins.context_injector import ContextInjector

pytestmark = pytest.mark.filterwarnings("ignore:.*removed in v2.0.0:DeprecationWarning")

MAIL = "use the staging db"
SECRET = "the password is hunter2"
SCREENSHOT = Attachment("shot.png", PNG)
PATIENCE = 120


def agent(model, mail, during=None, tools=(), plugins=(), **options):
    """Its tool calls `during` for the key "a"."""

    def lookup(key):
        if key == "a" and during:
            during()
        return f"value of {key}"

    ours = [DriftGuardPlugin(mail)] if mail else []
    return Agent(
        model_at(model.url),
        tools=[lookup_tool(lookup), *tools],
        plugins=[*plugins, *ours],
        callback_handler=None,
        **options,
    )


def run(agent, prompt="go", **options):
    return run_async(agent.invoke_async(prompt, **options))


def from_user(box, text=MAIL, **fields):
    return lambda: box.send(text, sender="ana", kind="user", **fields)


def mail_in(messages):
    return [it.text for it in split_mail(messages) if isinstance(it, ReadMail)]


def test_a_name_is_not_a_mailbox():
    with pytest.raises(TypeError, match="expected a Mailbox or Mailboxes, not str"):
        DriftGuardPlugin("coder")


def test_without_a_session_manager_the_mailbox_has_the_agents_own_id(model):
    boxes, script = Mailboxes(), model.script(answer(), answer())
    one, other = agent(model, boxes), agent(model, boxes)
    boxes[one.session_id].send(MAIL)
    run(other)
    run(one)
    assert script.counts(MAIL) == [0, 1]


# Sessions.


def session(kind, directory):
    if kind == "file":
        return FileSessionManager("one", str(directory))
    storage = LocalFileStorage(str(directory))
    return SnapshotSessionManager("one", storage=storage, save_latest_on=kind)


@pytest.mark.parametrize("kind", ["file", "message", "invocation"])
def test_a_session_has_the_mail_that_was_answered_and_no_other(model, tmp_path, kind):
    box = Mailbox()
    script = model.script(call("a"), answer(), answer(), fail(500), answer())

    def restored():
        during = from_user(box, "second", attachments=[SCREENSHOT])
        return agent(model, box, during, session_manager=session(kind, tmp_path))

    box.send("first")
    run(restored())
    box.send("third")
    run(restored(), None)
    box.send("unanswered")
    with pytest.raises(Exception, match="scripted failure"):
        run(restored(), None)

    assert mail_in(restored().messages) == ["first", "second", "third"]
    saved = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert "third" in saved and "unanswered" not in saved and "[mail " not in saved
    run(restored(), None)
    earlier, last = script.requests[2].messages, script.requests[4].messages
    assert last[: len(earlier)] == earlier and script.counts("unanswered") == [0, 0, 0, 1, 1]


def test_mail_on_a_message_that_a_hook_added_does_not_replace_the_saved_prompt(model, tmp_path):
    class Guides(InterventionHandler):
        name = "guides"

        def before_model_call(self, event):
            return Guide(feedback="be brief")

    box = Mailbox()
    model.script(answer())
    box.send(MAIL)
    run(agent(model, box, interventions=[Guides()], session_manager=session("file", tmp_path)))

    saved = agent(model, box, session_manager=session("file", tmp_path)).messages
    assert saved[0]["content"] == [{"text": "go"}] and mail_in(saved) == [MAIL]


def test_mail_is_saved_before_it_counts_as_delivered(model, tmp_path):
    box, seen = Mailbox(), []
    model.script(answer())
    sent, coder = box.send(MAIL), agent(model, box, session_manager=session("message", tmp_path))

    def look(event: MessageAddedEvent):
        is_saved = any(MAIL in path.read_text() for path in tmp_path.rglob("*.json"))
        seen.append((is_saved, box.fate(sent.seq)))

    coder.add_hook(look)
    run(coder)
    assert seen == [(False, "pending"), (True, "in_flight")] and box.fate(sent.seq) == "delivered"


def run_until_killed(url, directory):
    """Dies in a tool, after the model has answered "first" and while "second" waits."""
    box = Mailbox("one", store=f"{directory}/mail.db")

    def lookup(key):
        box.send({"a": "first", "b": "second"}[key])
        if key == "b":
            # A read makes the store's writes that are still in the background.
            box.status()
            os.kill(os.getpid(), signal.SIGKILL)
        return "found"

    model = OpenAIModel(client_args={"base_url": url}, model_id=MODEL)
    plugins, saved = [DriftGuardPlugin(box)], session("message", directory)
    Agent(model, tools=[lookup_tool(lookup)], plugins=plugins, session_manager=saved)("go")


def test_a_run_that_is_resumed_after_a_kill_has_each_mail_once(model, tmp_path):
    script = model.script(call("a"), call("b"), answer())
    program = f"from {__name__} import *; run_until_killed({model.url!r}, {str(tmp_path)!r})"
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    died = subprocess.run([sys.executable, "-c", program], env=environment, check=False)
    assert died.returncode == -signal.SIGKILL

    box = Mailbox("one", store=tmp_path / "mail.db")
    run(agent(model, box, session_manager=session("message", tmp_path)), None)
    assert (script.counts("first"), script.counts("second")) == ([0, 1, 1], [0, 0, 1])
    assert box.status().delivered == 2


# Other hooks and middleware.


def rewrite(messages, edit):
    for message in messages:
        if message["role"] == "user":
            parts = message["content"]
            message["content"] = [{"text": edit(p["text"])} if "text" in p else p for p in parts]


def guarded(coder, seam, edit):
    """Gives the agent a guard that edits the user's texts."""

    def edit_the_request(context):
        rewrite(context.messages, edit)
        return context

    def around_the_call(context, send):
        return send(edit_the_request(context))

    match seam:
        case "prompt":
            coder.add_hook(lambda it: rewrite(it.messages, edit), BeforeInvocationEvent)
        case "history":
            coder.add_hook(lambda it: rewrite(it.agent.messages, edit), BeforeModelCallEvent)
        case "input":
            coder.add_middleware(InvokeModelStage.Input, edit_the_request)
        case "wrap":
            coder.add_middleware(InvokeModelStage, around_the_call)
    return coder


SEAMS = pytest.mark.parametrize("seam", ["prompt", "history", "input", "wrap"])


@SEAMS
def test_what_redacts_the_prompt_redacts_the_users_mail(model, seam):
    box = Mailbox(leftover="wake")
    send = from_user(box, SECRET)
    script = model.script(call("a"), answer(during=send), answer())
    coder = guarded(agent(model, box, send), seam, lambda it: it.replace("hunter2", "[REDACTED]"))
    send()
    run(coder)

    assert script.counts("hunter2") == script.counts("[mail ") == [0, 0, 0]
    assert script.counts("the password is [REDACTED]") == [1, 2, 3]
    assert mail_in(coder.messages) == ["the password is [REDACTED]"] * 3
    assert box.status().delivered == 3


@SEAMS
def test_mail_that_is_clipped_goes_in_whole(model, seam):
    box, script = Mailbox(), model.script(call("a"), answer())
    run(guarded(agent(model, box, from_user(box)), seam, lambda text: text[:40]))
    assert script.counts(MAIL) == [0, 1] and script.counts("[mail ") == [0, 0]
    assert box.status().delivered == 1


@SEAMS
def test_mail_that_a_guard_removes_is_never_sent_and_the_rest_is(model, seam):
    box = Mailbox()
    model.always(answer())
    coder = guarded(agent(model, box), seam, lambda it: "[removed]" if SECRET in it else it)
    bad, good = from_user(box, SECRET)(), from_user(box)()
    for _ in range(8):
        run(coder)
    assert (box.fate(bad.seq), box.fate(good.seq)) == ("undeliverable", "delivered")
    assert not any(request.count(SECRET) for request in model.log)


def test_a_turn_that_a_guard_has_left_empty_is_not_sent(model):
    def drop_the_turn(context):
        return context.replace(messages=[it for it in context.messages if SECRET not in repr(it)])

    box = Mailbox(leftover="wake")
    script, coder = model.script(answer(during=from_user(box, SECRET))), agent(model, box)
    coder.add_middleware(InvokeModelStage.Input, drop_the_turn)
    assert "removed the mail" in str(run(coder))
    assert script.counts(SECRET) == [0] and box.pending == 1


class NoSecrets(InterventionHandler):
    name = "no-secrets"

    def before_invocation(self, event):
        return Deny(reason="a secret") if SECRET in repr(event.messages) else Proceed()


def test_an_intervention_denies_the_users_mail_as_it_would_a_prompt(model):
    box = Mailbox()
    model.script(call("a"), *[answer()] * 8)
    coder = agent(model, box, from_user(box, SECRET), interventions=[NoSecrets()])
    assert str(run(coder)).strip() == "DENIED: a secret"
    for _ in range(5):
        run(coder)
    assert [it.message.text for it in box.undeliverable()] == [SECRET]
    assert not any(request.count(SECRET) for request in model.log)
    assert SECRET not in repr(coder.messages)


@pytest.mark.parametrize(("prompt_hooks", "calls"), [(True, 2), (False, 1)])
def test_prompt_hooks_can_be_kept_to_one_call_for_a_run(model, prompt_hooks, calls):
    box, seen = Mailbox(), []
    model.script(call("a"), answer())
    plugins = [DriftGuardPlugin(box, prompt_hooks=prompt_hooks)]
    coder = agent(model, None, from_user(box, SECRET), plugins=plugins, interventions=[NoSecrets()])
    coder.add_hook(seen.append, BeforeInvocationEvent)
    assert str(run(coder)).strip() == "DENIED: a secret"
    assert len(seen) == calls


def test_a_hook_that_raises_leaves_the_mail_waiting(model):
    def check(event: BeforeModelCallEvent):
        if SECRET in repr(event.agent.messages):
            raise PermissionError("a secret")

    box = Mailbox()
    coder = agent(model, box, hooks=[check])
    box.send(SECRET)
    with pytest.raises(PermissionError):
        run(coder)
    assert box.pending == 1 and SECRET not in repr(coder.messages) and not model.log


def test_middleware_that_strips_images_strips_those_of_mail(model):
    def text_only(context):
        for message in context.messages:
            message["content"] = [part for part in message["content"] if "image" not in part]
        return context

    box, script = Mailbox(), model.script(answer())
    coder = agent(model, box)
    coder.add_middleware(InvokeModelStage.Input, text_only)
    box.send(MAIL, attachments=[SCREENSHOT])
    run(coder)
    assert script.counts(MAIL) == [1] and not script.requests[0].images


def test_text_that_is_injected_for_one_request_stays_after_the_mail(model):
    box, script = Mailbox(), model.script(answer(), answer())
    box.send(MAIL)
    coder = agent(model, box, plugins=[ContextInjector(lambda _: "it is noon")])
    run(coder)
    run(coder)
    first, second = (request.turns[0][1] for request in script.requests)
    assert first.startswith(second) and MAIL in second and "noon" in first.removeprefix(second)


def test_an_answer_that_a_hook_discards_has_still_read_its_mail(model):
    def ask_again(event: AfterModelCallEvent):
        event.retry = "draft" in repr(event.stop_response)

    box = Mailbox()
    script = model.script(call("a"), answer("draft", lambda: box.send("second")), answer())
    coder = agent(model, box, from_user(box, "first"), hooks=[ask_again])
    run(coder)
    assert (script.counts("first"), script.counts("second")) == ([0, 1, 1], [0, 0, 1])
    assert mail_in(coder.messages) == ["first", "second"]


# Retries, streams and a full context.


def test_a_throttled_call_is_tried_again_with_its_mail_and_with_newer(model):
    box = Mailbox()
    script = model.script(call("a"), fail(429, lambda: box.send("newer")), answer())
    retries = ModelRetryStrategy(max_attempts=2, initial_delay=0)
    run(agent(model, box, lambda: box.send(MAIL), retry_strategy=retries))
    assert (script.counts(MAIL), script.counts("newer")) == ([0, 1, 1], [0, 0, 1])
    assert script.counts("may be a repeat") == [0, 0, 0] and box.status().delivered == 2


def test_a_stream_that_the_reader_leaves_gives_its_mail_back(model):
    box, script = Mailbox(), model.script(answer(), answer())
    coder = agent(model, box)
    box.send(MAIL)

    async def read_a_little():
        async with aclosing(coder.stream_async("go")) as events:
            async for event in events:
                if "data" in event:
                    break
        assert box.pending == 1 and MAIL not in repr(coder.messages)
        return [event async for event in coder.stream_async()]

    assert "result" in run_async(read_a_little())[-1]
    assert script.counts(MAIL) == [1, 1] and script.counts("may be a repeat") == [0, 1]


def test_mail_of_a_call_that_is_cancelled_before_it_is_sent_is_no_repeat(model):
    box, script, cancelled = Mailbox(), model.script(answer()), threading.Event()
    coder = agent(model, box)
    box.send(MAIL)
    cancelled.set()
    assert run(coder, cancel_signal=cancelled).stop_reason == "cancelled"
    run(coder)
    assert script.counts(MAIL) == [1] and script.counts("may be a repeat") == [0]


def test_the_sliding_window_shortens_a_result_and_not_its_mail(model):
    box, long = Mailbox(), "word " * 200
    script = model.script(call("a" * 2000), full_context(), answer())
    coder = agent(model, box)
    coder.add_hook(lambda _: box.send(long), BeforeToolCallEvent)
    run(coder)
    assert script.counts("[truncated") == [0, 0, 1] and script.counts(long.strip()) == [0, 1, 1]
    assert box.status().delivered == 1


def test_a_window_that_keeps_nothing_still_sends_new_mail(model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL)
    run(agent(model, box, conversation_manager=SlidingWindowConversationManager(0, per_turn=True)))
    assert script.counts(MAIL) == [1] and box.status().delivered == 1


@pytest.mark.parametrize("method", ["drop", "truncate"])
def test_a_context_manager_that_offloads_the_users_text_does_not_cost_new_mail(model, method):
    box, long = Mailbox(), "word " * 1200
    script = model.script(call("a"), answer())
    strategies = [getattr(Offload, method)("user_text").when(block_threshold=1001)]
    run(agent(model, box, from_user(box, long), context_manager={"strategies": strategies}))
    assert script.counts(long.strip()) == [0, 1] and script.counts("[mail ") == [0, 0]
    assert box.status().delivered == 1


# Ways for a run to end or pause.


class Verdict(BaseModel):
    key: str


def test_a_wake_after_structured_output_gives_a_new_result(model):
    box = Mailbox(leftover="wake")
    script = model.script(
        call("old", tool="Verdict", during=from_user(box)), call("new", tool="Verdict")
    )
    result = run(agent(model, box), structured_output_model=Verdict)
    assert result.structured_output.key == "new" and script.counts(MAIL) == [0, 1]


def test_a_wake_that_a_limit_rules_out_leaves_the_mail_waiting(model):
    box = Mailbox(leftover="wake")
    script, coder = model.script(answer(during=from_user(box)), answer()), agent(model, box)
    assert str(run(coder, limits={"turns": 1})).strip() == "done"
    assert box.wait(PATIENCE)
    run(coder)
    assert script.counts(MAIL) == [0, 1] and script.counts("may be a repeat") == [0, 0]


def test_a_hook_that_raises_at_the_start_of_a_wake_leaves_the_mail_waiting(model):
    async def check(event: BeforeInvocationEvent):
        await asyncio.sleep(0)
        if SECRET in repr(event.messages):
            raise PermissionError("a secret")

    box = Mailbox(leftover="wake")
    model.script(answer(during=from_user(box, SECRET)))
    coder = agent(model, box, hooks=[check])
    with pytest.raises(PermissionError):
        run(coder)
    assert box.wait(PATIENCE) and box.status().in_flight == 0


@pytest.mark.parametrize("event", [BeforeToolCallEvent, BeforeModelCallEvent])
def test_an_interrupt_is_a_pause_and_not_the_end_of_a_run(model, event):
    def ask(event):
        if len(event.agent.messages) > 1:
            event.interrupt("approve")

    box, storage = Mailbox(leftover="wake"), InMemoryStorage()
    script = model.script(call("a", during=lambda: box.send(MAIL)), answer())

    def restored():
        saved = SnapshotSessionManager("one", storage=storage)
        coder = agent(model, box, session_manager=saved)
        coder.add_hook(ask, event)
        return coder

    [interrupt] = run(restored()).interrupts
    assert box.pending == 1 and MAIL not in repr(restored().messages)
    run(restored(), [{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    appendix = f"value of a\n[drift-guard site=tool_result_appendix]\n- from peer: {MAIL}"
    assert script.requests[1].turns[-1] == ("tool", appendix)


def test_a_direct_tool_call_takes_no_mail(model):
    box, script = Mailbox(), model.script(answer())
    coder = agent(model, box)
    box.send(MAIL)
    assert coder.tool.lookup(key="b")["content"] == [{"text": "value of b"}]
    assert box.pending == 1
    run(coder)
    assert script.counts(MAIL) == [1]


@pytest.mark.filterwarnings("ignore:Agent.structured_output")
def test_the_older_call_for_structured_output_takes_no_mail(model):
    box, script = Mailbox(leftover="wake"), model.script(answer('{"key": "a"}'))
    box.send(MAIL)
    assert run_async(agent(model, box).structured_output_async(Verdict, "go")).key == "a"
    assert script.counts(MAIL) == [0] and box.pending == 1


def test_a_prefill_stays_last(model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL)
    turns = [{"role": role, "content": [{"text": "so"}]} for role in ("user", "assistant")]
    run(agent(model, box), turns)
    assert script.requests[0].turns[-1] == ("assistant", "so") and box.pending == 1


def test_mail_and_the_result_of_a_background_task_share_a_request(model, tmp_path):
    box, may_finish = Mailbox(), threading.Event()
    script = model.script(call("a"), call("b", tool="wait"), answer())

    @tool(context=True)
    async def wait(key: str, tool_context):
        """Waits for the task."""
        may_finish.set()
        await tool_context.agent._background_tasks._manager.wait_for_idle()
        return from_user(box, SECRET)().seq

    coder = agent(
        model,
        box,
        lambda: may_finish.wait(PATIENCE),
        tools=[wait],
        background_tasks={"always": ["lookup"], "never": ["wait"]},
        session_manager=session("file", tmp_path),
    )
    run(guarded(coder, "input", lambda text: text.replace("hunter2", "[REDACTED]")))
    assert script.counts("value of a") == script.counts("password is [REDACTED]") == [0, 0, 1]
    assert "[mail " not in "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert box.status().delivered == 1


# Several agents.


@pytest.mark.parametrize("how", ["as_tool", "function", "in_turn"])
def test_an_agent_that_runs_as_a_tool_leaves_its_parents_mail(model, how):
    boxes = Mailboxes(leftover="wake")
    helper = agent(model, boxes["lead"], lambda: boxes["lead"].send(MAIL), name="helper")

    @tool(name="helper")
    def delegate(input: str):
        """Gives a task to the helper."""
        return str(run_async(helper.invoke_async(input)))

    tools = [helper.as_tool() if how == "as_tool" else delegate]
    options = {"tool_executor": SequentialToolExecutor()} if how == "in_turn" else {}
    lead = model.script(Reply(calls=[("helper", {"input": "subtask"})]), answer())
    helped = model.script(call("a"), answer(), answer(), match="subtask")
    run(agent(model, boxes["lead"], tools=tools, **options))
    assert (lead.counts(MAIL), helped.counts(MAIL)) == ([0, 1], [0, 0])
    assert lead.counts("[sent before") == [0, 0]

    boxes["lead"].send("for whoever runs")
    run(helper)
    assert helped.counts("for whoever runs") == [0, 0, 1]


def test_a_subagent_reads_a_mailbox_of_its_own_and_is_not_woken(model):
    own = Mailbox(leftover="wake")
    helper = agent(model, own, lambda: own.send(MAIL), name="helper")
    model.script(Reply(calls=[("helper", {"input": "subtask"})]), answer())
    helped = model.script(call("a"), answer(during=lambda: own.send("late")), match="subtask")
    run(agent(model, Mailbox(), tools=[helper.as_tool()]))
    assert helped.counts(MAIL) == [0, 1] and own.pending == 1


def test_the_users_mail_follows_the_task_through_a_swarm(model):
    boxes = Mailboxes()
    box = boxes["job"]
    handoff = Reply(calls=[("handoff_to_agent", {"agent_name": "second", "message": "yours"})])
    between = answer(during=lambda: box.send("between"))
    script = model.script(call("a"), handoff, between, call("b"), answer(), answer())
    members = [
        agent(model, None, lambda: (from_user(box)(), box.send("a peer's")), name="first"),
        agent(model, None, name="second"),
    ]
    saved = SnapshotSessionManager("job", storage=InMemoryStorage())
    swarm = Swarm(members, plugins=[DriftGuardPlugin(boxes)], session_manager=saved)
    run(swarm)
    run(swarm, "another task")

    assert script.counts(MAIL) == [0, 1, 1, 1, 1, 0]
    assert script.counts("a peer's") == [0, 1, 1, 0, 0, 0]
    assert script.counts("between") == [0, 0, 0, 1, 1, 0]
    assert not any(script.counts("[sent before"))
    assert mail_in(members[1].messages) == [MAIL, "between"]


def test_a_swarm_keeps_the_users_mail_across_an_interrupt(model):
    def ask(event: BeforeToolCallEvent):
        event.interrupt("approve")

    box = Mailbox()
    handoff = Reply(calls=[("handoff_to_agent", {"agent_name": "second", "message": "yours"})])
    script = model.script(handoff, answer(), answer())
    members = [agent(model, box, name="first", hooks=[ask]), agent(model, None, name="second")]
    swarm = Swarm(members, plugins=[DriftGuardPlugin(box)])
    from_user(box)()
    [interrupt] = run(swarm).interrupts
    run(swarm, [{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert script.counts(MAIL) == [1, 1, 1]


def test_the_users_mail_reaches_each_node_of_a_graph(model):
    box, builder = Mailbox(leftover="wake"), GraphBuilder()
    for name in ("plan", "left", "right", "check"):
        builder.add_node(agent(model, None, from_user(box), name=name), name)
    for edge in [("plan", "left"), ("plan", "right"), ("left", "check"), ("right", "check")]:
        builder.add_edge(*edge)
    late = answer(during=lambda: box.send("late"))
    script = model.script(call("a"), answer(), answer(), answer(), late)
    run(builder.set_max_node_executions(4).set_plugins([DriftGuardPlugin(box)]).build())
    assert script.counts(MAIL) == [0, 1, 1, 1, 1]
    assert (box.status().delivered, box.pending) == (1, 1)


# The store.


def test_a_run_goes_on_while_the_store_is_down(model, redis_server):
    box = Mailbox("one", store=redis_server.url, leftover="wake")
    script = model.script(call("a", during=redis_server.kill), answer())
    box.send(MAIL)
    assert str(run(agent(model, box))).strip() == "done"
    assert script.counts(MAIL) == [1, 1]


def test_a_store_that_is_busy_does_not_block_the_loop(model, tmp_path):
    box, script = Mailbox("one", store=tmp_path / "mail.db"), model.script(answer())
    coder, began = agent(model, box), asyncio.Event()
    coder.add_hook(lambda _: began.set(), BeforeInvocationEvent)
    box.send(MAIL)

    async def main():
        with closing(sqlite3.connect(tmp_path / "mail.db")) as other:
            other.execute("BEGIN IMMEDIATE")
            running = asyncio.create_task(coder.invoke_async("go"))
            await began.wait()
            # If the loop were blocked, the take would time out before the lock is given up.
            for _ in range(100):
                await asyncio.sleep(0)
        await running

    run_async(main())
    assert script.counts(MAIL) == [1]


# Bedrock, through botocore, which checks each request against the API's own description.


class Bedrock(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Converse)
        self.replies, self.requests = [], []

    def agent(self, box, during=None, **config):
        def lookup(key):
            during()
            return {"status": "success", "content": [{"json": {"rows": 3}}]}

        keys = boto3.Session("unused", "unused", region_name="us-east-1")
        url = f"http://127.0.0.1:{self.server_port}"
        model = BedrockModel(boto_session=keys, endpoint_url=url, streaming=False, **config)
        plugins = [DriftGuardPlugin(box)]
        return Agent(model, tools=[lookup_tool(lookup)], plugins=plugins, callback_handler=None)

    def reply(self, part=None, stop="end_turn", tokens=1, **more):
        message = {"role": "assistant", "content": [part or {"text": "done"}]}
        usage = {"inputTokens": tokens, "outputTokens": tokens, "totalTokens": 2 * tokens}
        body = {"output": {"message": message}, "stopReason": stop, "usage": usage, **more}
        self.replies.append((200, {**body, "metrics": {"latencyMs": 1}}))


class Converse(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request["messages"])
        status, body = self.server.replies.pop(0)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def bedrock(monkeypatch, tmp_path):
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    with Bedrock() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


LOOKUP = {"toolUse": {"toolUseId": "t1", "name": "lookup", "input": {"key": "a"}}}


def test_bedrock_gets_valid_requests(bedrock):
    box = Mailbox()
    bedrock.reply(LOOKUP, "tool_use")
    bedrock.reply()
    bedrock.reply()
    coder = bedrock.agent(box, lambda: (box.send(MAIL, attachments=[SCREENSHOT]), from_user(box)()))
    box.send("early")
    coder("go")
    box.send("late")
    coder()

    first, second, third = bedrock.requests
    assert second[:1] == first and third[:3] == second
    assert [it["role"] for it in third] == ["user", "assistant"] * 2 + ["user"]
    result, users, _, image = second[2]["content"]
    rows, appendix = result["toolResult"]["content"]
    assert rows == {"json": {"rows": 3}} and MAIL in appendix["text"] and "ana" in users["text"]
    assert image["image"]["format"] == "png" and box.status().delivered == 4
    assert split_mail(coder.messages)[3]["content"][0]["toolResult"]["content"] == [rows]


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_guardrail_that_reads_only_the_prompt_reads_the_users_mail(bedrock, by_hand):
    box = Mailbox()
    bedrock.reply(LOOKUP, "tool_use")
    bedrock.reply()
    guardrail = {"guardrail_id": "g", "guardrail_version": "1"}
    coder = bedrock.agent(box, from_user(box), **guardrail, guardrail_latest_message=not by_hand)
    coder([{"guardContent": {"text": {"text": "go"}}}] if by_hand else "go")
    assert MAIL in bedrock.requests[1][-1]["content"][-1]["guardContent"]["text"]["text"]
    assert mail_in(coder.messages) == [MAIL]


WORD = {"match": "staging", "action": "BLOCKED", "detected": True}
BLOCKED = {"inputAssessment": {"g": {"wordPolicy": {"customWords": [WORD]}}}}
MASKED = {"modelOutput": ["done"]}


@pytest.mark.parametrize(
    ("reply", "fate"),
    [
        ({"stop": "guardrail_intervened", "tokens": 0, "trace": {"guardrail": {}}}, "pending"),
        ({"stop": "guardrail_intervened", "trace": {"guardrail": BLOCKED}}, "pending"),
        ({"stop": "content_filtered"}, "pending"),
        ({"stop": "guardrail_intervened", "trace": {"guardrail": MASKED}}, "delivered"),
    ],
    ids=["input blocked", "input redacted", "filtered", "output masked"],
)
def test_a_guardrails_answer_is_not_the_models(bedrock, reply, fate):
    box = Mailbox()
    bedrock.reply(**reply)
    sent, coder = box.send(MAIL), bedrock.agent(box)
    coder("go")
    assert box.fate(sent.seq) == fate
    assert mail_in(coder.messages) == ([MAIL] if fate == "delivered" else [])


def test_mail_that_bedrock_refuses_is_set_aside(bedrock):
    box = Mailbox()
    coder, sent = bedrock.agent(box), box.send(MAIL)
    for refuses in (True, True, False, True, False):
        if refuses:
            bedrock.replies.append((400, {"__type": "ValidationException", "message": "no"}))
        else:
            bedrock.reply()
        with suppress(coder.model.client.exceptions.ValidationException):
            coder("go")
        assert (MAIL in repr(bedrock.requests[-1])) == refuses
    assert box.fate(sent.seq) == "undeliverable"
