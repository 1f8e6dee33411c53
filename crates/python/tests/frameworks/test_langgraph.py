import multiprocessing
import signal
import threading
import uuid

import pytest
from drift_guard import Mailbox, Mailboxes
from drift_guard.langgraph import DriftGuardMiddleware, mail_node
from drivers import langgraph as driver
from drivers import run_async
from drivers.langgraph import as_tool, prompt, thread
from langchain.agents import create_agent
from langchain.agents.middleware import ModelRetryMiddleware, before_model
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from scripted_model import answer, call, fail

from frameworks.crashing_agent import run_or_resume

MAIL = "use the staging db"
BLOCK = f"[drift-guard site=tool_result_appendix]\n- from pm: {MAIL}"
both_forms = pytest.mark.parametrize("build", [driver.agent, driver.graph])


@pytest.fixture(params=["sync", "async"])
def invoke(request):
    if request.param == "sync":
        return lambda graph, *arguments: graph.invoke(*arguments)
    return lambda graph, *arguments: run_async(graph.ainvoke(*arguments))


def sending(box, result="found"):
    def lookup(_):
        box.send(MAIL, sender="pm", id="once")
        return result

    return as_tool(lookup)


@both_forms
def test_a_command_result_takes_mail_like_any_other(build, invoke, model):
    box, script = Mailbox(), model.script(call("a"), answer())

    @tool
    def lookup(key: str, runtime: ToolRuntime):
        """Looks a key up."""
        box.send(MAIL, sender="pm")
        result = ToolMessage("found", tool_call_id=runtime.tool_call_id, artifact={"rows": 3})
        return Command(update={"messages": [result]})

    state = invoke(build(model.url, [lookup], box), prompt("go"))
    assert script.requests[1].turns[-1] == ("tool", f"found\n{BLOCK}")
    assert state["messages"][2].artifact == {"rows": 3}


@pytest.mark.parametrize("parts", [[{"type": "text", "text": "found"}], []])
def test_a_result_in_parts_gets_one_more(model, parts):
    box = Mailbox()
    box.send(MAIL, sender="pm")
    graph = StateGraph(MessagesState).add_node("mail", mail_node(box)).add_edge(START, "mail")
    state = graph.compile().invoke({"messages": [ToolMessage(parts, tool_call_id="1")]})

    *kept, added = state["messages"][0].content
    assert kept == parts and added["text"].strip() == BLOCK


@both_forms
def test_an_interrupt_and_resume_neither_lose_nor_repeat(build, invoke, model):
    boxes, script = Mailboxes(), model.script(call("a"), call("b", "pause"), answer())

    def lookup(key):
        boxes["one"].send(f"letter {key}", id=key)
        return interrupt("go on?") if key == "pause" else "found"

    graph = build(model.url, [as_tool(lookup)], boxes, InMemorySaver())
    assert "__interrupt__" in invoke(graph, prompt("go"), thread("one"))
    boxes["one"].send("letter while paused")
    invoke(graph, Command(resume="yes"), thread("one"))

    assert script.counts("letter a") == [0, 1, 1]
    for letter in ("letter b", "letter pause", "letter while paused"):
        assert script.counts(letter) == [0, 0, 1]
    assert boxes["one"].status().delivered == 4


def test_a_retried_model_call_has_the_same_mail(invoke, model):
    box, script = Mailbox(), model.script(call("a"), fail(), answer())
    middleware = [
        ModelRetryMiddleware(initial_delay=0, retry_on=(Exception,)),
        DriftGuardMiddleware(box),
    ]
    invoke(
        create_agent(driver.chat_model(model.url), [sending(box)], middleware=middleware),
        prompt("go"),
    )

    assert script.counts(MAIL) == [0, 1, 1]
    assert box.status().delivered == 1


def test_a_retried_model_node_has_the_same_mail(invoke, model):
    box, script = Mailbox(), model.script(call("a"), fail(), answer())
    retry = RetryPolicy(initial_interval=0, jitter=False, retry_on=Exception)
    invoke(driver.graph(model.url, [sending(box)], box, retry_policy=retry), prompt("go"))

    assert script.counts(MAIL) == [0, 1, 1]
    assert box.status().delivered == 1


def test_mail_is_placed_again_when_the_nodes_update_was_thrown_away():
    box, attempts = Mailbox(), []
    box.send(MAIL)

    def fails_once(update):
        attempts.append(update)
        if len(attempts) == 1:
            raise ConnectionError
        return update

    retry = RetryPolicy(initial_interval=0, jitter=False)
    graph = StateGraph(MessagesState).add_node(
        "mail", mail_node(box) | fails_once, retry_policy=retry
    )
    state = graph.add_edge(START, "mail").compile().invoke(prompt("go"))
    assert len(attempts) == 2 and str(state["messages"]).count(MAIL) == 1


@both_forms
def test_a_failed_run_with_no_checkpointer_loses_nothing(build, model):
    box, script = Mailbox(), model.script(call("a"), fail(), answer())
    graph = build(model.url, [sending(box)], box)
    with pytest.raises(Exception, match="scripted failure"):
        graph.invoke(prompt("go"))
    graph.invoke(prompt("again"))
    assert script.counts(MAIL) == [0, 1, 1]


def test_middleware_that_drops_old_messages_does_not_bring_mail_back(model):
    box, script = Mailbox(), model.script(call("a"), call("b"), answer())

    @before_model
    def forget_receipts(state, _):
        seen = state["messages"][:-1]
        return {"messages": [m.model_copy(update={"response_metadata": {}}) for m in seen]}

    middleware = [forget_receipts, DriftGuardMiddleware(box)]
    agent = create_agent(driver.chat_model(model.url), [sending(box)], middleware=middleware)
    agent.invoke(prompt("go"))
    assert script.counts(MAIL) == [0, 1, 1]


@both_forms
def test_a_subagent_leaves_its_parents_mail_alone(build, invoke, model):
    boxes = Mailboxes(leftover="wake")
    parent = model.script(call("a"), answer(), match="parent task")
    child = model.script(call("b"), answer(), match="child task")
    inner = build(model.url, [sending(boxes["one"])], boxes)
    delegate = as_tool(lambda _: inner.invoke(prompt("child task"))["messages"][-1].content)
    invoke(
        build(model.url, [delegate], boxes, InMemorySaver()), prompt("parent task"), thread("one")
    )

    assert (child.counts(MAIL), parent.counts(MAIL)) == ([0, 0], [0, 1])


@both_forms
@pytest.mark.parametrize(("in_subgraph", "seen"), [(False, [0, 0]), (True, [0, 1])])
def test_an_agent_that_is_a_node_reads_mail_only_if_asked(build, in_subgraph, seen, model):
    box, script = Mailbox(), model.script(call("a"), answer())
    inner = build(model.url, [sending(box)], box, in_subgraph=in_subgraph)
    outer = StateGraph(MessagesState).add_node("agent", inner).add_edge(START, "agent")
    outer.compile().invoke(prompt("go"))
    assert script.counts(MAIL) == seen


@pytest.mark.parametrize("build", [DriftGuardMiddleware, mail_node])
def test_a_name_in_place_of_a_mailbox_is_refused_at_once(build):
    with pytest.raises(TypeError, match="expected a Mailbox"):
        build("coder")


@both_forms
def test_a_thread_id_names_the_mailbox(build, model):
    boxes, script, id = Mailboxes(), model.script(answer()), uuid.uuid4()
    boxes[str(id)].send(MAIL)
    graph = build(model.url, [sending(None)], boxes)
    with pytest.raises(ValueError, match="no thread_id"):
        graph.invoke(prompt("go"))
    graph.invoke(prompt("go"), thread(id))
    assert script.counts(MAIL) == [1]


@pytest.mark.parametrize(
    ("build", "durability", "crash_at", "times_in_transcript"),
    [
        ("agent", "sync", "before the mail is saved", 1),
        ("agent", "sync", "after the mail is saved", 1),
        ("agent", "sync", "tool c", 1),
        ("agent", "async", "before the mail is saved", 1),
        ("agent", "async", "after the mail is saved", 1),
        ("agent", "async", "tool b", 1),
        ("graph", "sync", "before the mail is saved", 1),
        ("graph", "async", "tool b", 1),
        # Nothing was saved: mail that the model has not answered comes again, the rest is gone.
        ("agent", "exit", "tool a", 1),
        ("agent", "exit", "tool c", 0),
    ],
)
def test_a_crash_and_restart_on_the_sqlite_checkpointer(
    build, durability, crash_at, times_in_transcript, model, tmp_path
):
    crashed = threading.Event()
    # Saving in the background takes less time than a real model does.
    slow = call("b", during=lambda: "saved" in crash_at and crashed.wait(300))
    script = model.script(call("a"), slow, call("c"), answer(), by_turn=True)
    # Forked from a server that has the imports done, which take seconds.
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["langchain.agents", "langchain_openai", "openai.resources"])

    def run(crash_at):
        arguments = getattr(driver, build), model.url, tmp_path, durability, crash_at
        process = processes.Process(target=run_or_resume, args=arguments, daemon=True)
        process.start()
        process.join(300)
        return process.exitcode

    assert run(crash_at) == -signal.SIGKILL
    crashed.set()
    assert run("never") == 0

    assert script.requests[-1].turns[-1] == ("tool", "value of c")
    assert script.counts(MAIL)[-1] == times_in_transcript and max(script.counts(MAIL)) == 1
    status = Mailbox("one", store=tmp_path / "mail.db").status()
    assert (status.queued, status.delivered) == (1, 1)
