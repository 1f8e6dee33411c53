import asyncio
import base64
import multiprocessing
import signal
import threading
import uuid
from contextlib import suppress

import pytest
from deepagents import create_deep_agent
from drift_guard import Attachment, Mailbox, Mailboxes, ReadMail, default_store
from drift_guard.langgraph import DriftGuardMiddleware, _middleware, end_node, mail_node, split_mail
from drivers import langgraph as driver
from drivers import run_async
from drivers.langgraph import as_tool, prompt, thread
from langchain.agents import create_agent
from langchain.agents.middleware import (
    ClearToolUsesEdit,
    ContextEditingMiddleware,
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelRetryMiddleware,
    PIIDetectionError,
    PIIMiddleware,
    before_agent,
    before_model,
    wrap_model_call,
)
from langchain.tools import ToolRuntime
from langchain_anthropic import ChatAnthropic
from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import tool
from langchain_google_genai import ChatGoogleGenerativeAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from openai import APIError
from scripted_model import MODEL, PNG, Reply, answer, call, fail, full_context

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


class Family:
    """An agent whose tool runs a subagent, whose own tool runs `during[key]`."""

    def __init__(self, build, model, store):
        self.boxes, self.during, self.reports = Mailboxes(store=store, leftover="wake"), {}, []
        tool = as_tool(lambda key: self.during.get(key, str)() and "found")
        self.inner = build(model.url, [tool], self.boxes)
        self.outer = build(model.url, [as_tool(self.delegate)], self.boxes, InMemorySaver())

    def delegate(self, key):
        try:
            self.reports.append(self.inner.invoke(prompt(f"task {key}"))["messages"][-1].content)
        except APIError:
            return "it failed"
        return "it has reported"

    @property
    def addresses(self):
        return [name for name in self.boxes.names() if name != "one"]

    def send(self, text="STOP", **fields):
        [self.address] = self.addresses
        return self.boxes[self.address].send(text, kind="user", **fields)

    def run(self, invoke, start=None):
        return invoke(self.outer, start or prompt("parent task"), thread("one"))


@pytest.fixture(params=[driver.agent, driver.graph])
def family(request, model, store):
    return Family(request.param, model, store)


two_stores = pytest.mark.parametrize("store", ["memory", "sqlite"], indirect=True)


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis", "postgres"], indirect=True)
def test_a_running_subagent_has_an_address(family, invoke, model):
    parent = model.script(call("x"), answer(), match="parent task")
    child = model.script(call("a"), answer(), match="task x")

    def send_to_both():
        family.send()
        family.boxes["one"].send(MAIL)
        assert family.boxes[family.address].claim() is None

    family.during["a"] = send_to_both
    family.run(invoke)

    assert family.address.startswith("one:")
    assert (child.counts("STOP"), parent.counts("STOP")) == ([0, 1], [0, 0])
    assert (child.counts(MAIL), parent.counts(MAIL)) == ([0, 0], [0, 1])
    assert family.addresses == []


@both_forms
def test_the_subagent_of_a_named_mailbox_has_an_address_in_its_store(build, model):
    box, boxes = Mailbox("coder"), Mailboxes(store=default_store())

    def send(text):
        return len(boxes.broadcast(text, to="coder:*"))

    parent = model.script(call("a"), answer(), match="parent task")
    child = model.script(call("STOP"), answer(during=lambda: send("late")), match="child task")
    inner = build(model.url, [as_tool(send)], box)
    delegate = as_tool(lambda _: inner.invoke(prompt("child task"))["messages"][-1].content)
    build(model.url, [delegate], box).invoke(prompt("parent task"))

    assert (child.counts("STOP"), parent.counts("STOP")) == ([0, 1], [0, 0])
    assert (parent.counts("late"), boxes.names()) == ([0, 1], ["coder"])


@two_stores
def test_a_broadcast_reaches_each_of_two_subagents_and_their_parent(family, invoke, model):
    scripts = [model.script(call("x", "y"), answer(), match="parent task")]
    scripts += [model.script(call("a"), answer(), match=f"task {key}") for key in "xy"]
    both_work = threading.Barrier(2, lambda: family.boxes.broadcast("STOP", to=["one", "one:*"]))
    family.during["a"] = lambda: both_work.wait(120)
    family.run(invoke)

    assert [script.counts("STOP") for script in scripts] == [[0, 1]] * 3


@two_stores
def test_mail_that_a_subagent_leaves_goes_to_its_parent(family, invoke, model):
    def send():
        family.send(attachments=[Attachment("shot.png", PNG)])

    parent = model.script(call("x"), answer(), match="parent task")
    model.script(answer("my report", during=send), match="task x")
    family.run(invoke)

    assert parent.counts(f"{family.address}, which has ended) STOP") == [0, 1]
    assert [image.content for image in parent.requests[1].images] == [PNG]
    assert (family.reports, family.addresses) == (["my report"], [])


@two_stores
def test_the_mail_of_a_subagents_failed_request_goes_to_its_parent(family, invoke, model):
    parent = model.script(call("x"), answer(), match="parent task")
    child = model.script(call("a"), fail(500), match="task x")
    family.during["a"] = family.send
    family.run(invoke)

    assert (child.counts("STOP"), parent.counts("STOP")) == ([0, 1], [0, 1])
    assert family.addresses == []


@two_stores
@pytest.mark.parametrize("has_a_worker", [False, True])
def test_mail_to_an_ended_subagent_reaches_the_threads_next_run(family, has_a_worker, model):
    stray = model.script(answer())
    parent = model.script(call("x"), answer(), answer(), match="parent task")
    model.script(call("a"), answer(), match="task x")
    family.during["a"] = family.send
    family.outer.invoke(prompt("parent task"), thread("one"))

    family.boxes[family.address].send("too late")
    family.boxes["one:subagent-of-my-own"].send("not a subagent's")
    if has_a_worker:
        with family.boxes[family.address].claim() as claim:
            family.outer.invoke(prompt("You have mail."), thread(claim.mailbox.name))
        assert (stray.counts("too late"), family.boxes["one"].pending) == ([0], 1)
    family.outer.invoke(prompt(None), thread("one"))

    assert parent.counts("too late") == [0, 0, 1]
    assert family.addresses == ["one:subagent-of-my-own"]


@two_stores
def test_an_interrupted_subagent_keeps_its_address_and_its_mail(family, invoke, model):
    parent = model.script(call("x"), answer(), match="parent task")
    child = model.script(call("a"), call("b", during=family.send), answer(), match="task x")
    family.during = {"a": lambda: family.send(MAIL), "b": lambda: interrupt("may I?")}
    assert family.run(invoke)["__interrupt__"]
    family.send("meanwhile")
    family.run(invoke, Command(resume="yes"))

    assert child.counts(MAIL) == [0, 1, 1]
    assert child.counts("STOP") == child.counts("meanwhile") == [0, 0, 1]
    assert parent.counts("- from") == [0, 0]
    assert family.addresses == []


@both_forms
def test_a_subgraph_that_is_a_node_has_an_address_and_shares_its_messages(build, invoke, model):
    boxes, script = Mailboxes(), model.script(call("a"), answer())
    stop = as_tool(lambda _: len(boxes.broadcast("STOP", to="one:*", kind="user")))
    outer = StateGraph(MessagesState).add_node("mail", mail_node(boxes))
    outer.add_node("agent", build(model.url, [stop], boxes)).add_node(
        "end", end_node(boxes, "agent")
    )
    outer.add_edge(START, "mail").add_edge("mail", "agent").add_edge("agent", "end")
    boxes["one"].send(MAIL)
    state = invoke(outer.compile(), prompt("go"), thread("one"))

    assert (script.counts(MAIL), script.counts("STOP")) == ([1, 1], [0, 1])
    mail = [it for it in split_mail(state["messages"]) if isinstance(it, ReadMail)]
    assert [(it.text, it.agent == "one") for it in mail] == [(MAIL, True), ("STOP", False)]
    assert (boxes["one"].fate(1), boxes.names()) == ("delivered", ["one"])


@both_forms
@two_stores
def test_the_mail_of_a_cancelled_subagent_goes_to_its_parent(build, model, store):
    boxes, _ = Mailboxes(store=store), model.script(call("a"))

    async def main():
        is_working = asyncio.Event()

        @tool
        async def lookup(key: str):
            """Looks a key up."""
            is_working.set()
            await asyncio.Future()

        outer = StateGraph(MessagesState).add_node("agent", build(model.url, [lookup], boxes))
        run = outer.add_edge(START, "agent").compile().ainvoke(prompt("go"), thread("one"))
        task = asyncio.create_task(run)
        await is_working.wait()
        boxes.broadcast("STOP", to="one:*")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    run_async(main())
    assert boxes["one"].wait(120)
    assert [entry.text.endswith("STOP") for entry in boxes["one"].peek()] == [True]


@pytest.mark.parametrize("client", [ChatAnthropic, ChatGoogleGenerativeAI])
@pytest.mark.parametrize("create", [create_agent, create_deep_agent])
@pytest.mark.parametrize("kind", ["peer", "user"])
def test_a_screenshot_is_an_image_for_other_providers(client, create, kind, model):
    box, script = Mailbox(), model.script(call("a"), call("b"), answer())
    shot = [Attachment("shot.png", PNG)]
    tools = [as_tool(lambda _: box.send(MAIL, kind=kind, id=1, attachments=shot).seq)]
    chat_model = client(model=MODEL, base_url=model.origin, api_key="unused")
    state = create(chat_model, tools, middleware=[DriftGuardMiddleware(box)]).invoke(prompt("go"))

    assert [[it.content for it in r.images] for r in script.requests] == [[], [PNG], [PNG]]
    assert script.counts(MAIL) == [0, 1, 1]
    items = split_mail(state["messages"])
    assert [it.text for it in items if isinstance(it, ReadMail)] == [MAIL]
    assert "drift-guard" not in repr(items)


def test_a_deep_agents_subagent_has_an_address(model):
    boxes = Mailboxes()
    task = Reply(calls=[("task", {"description": "child task", "subagent_type": "helper"})])
    child = model.script(call("a"), answer(), match="child task")
    parent = model.script(task, answer(), match="parent task")
    stop = as_tool(lambda _: len(boxes.broadcast("STOP", to="one:*", kind="user")))
    middleware = [DriftGuardMiddleware(boxes)]
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help."}
    subagents = [{**helper, "tools": [stop], "middleware": middleware}]
    agent = create_deep_agent(
        driver.chat_model(model.url), middleware=middleware, subagents=subagents
    )
    agent.invoke(prompt("parent task"), thread("one"))

    assert (child.counts("STOP"), parent.counts("STOP")) == ([0, 1], [0, 0])


@both_forms
def test_a_screenshot_that_the_provider_refuses_cannot_wedge_the_agent(build, model):
    box = Mailbox()
    graph = build(model.url, [as_tool(str)], box, InMemorySaver())
    model.always(answer())
    model.refuse_images()
    box.send(MAIL, attachments=[Attachment("shot.png", PNG)])
    for _ in range(8):
        with suppress(APIError):
            graph.invoke(prompt("go"), thread("one"))

    assert box.fate(1) == "undeliverable"
    assert model.log[-1].answered and not model.log[-1].count("drift-guard")


def test_a_ui_sees_mail_as_a_guard_has_left_it(model):
    box, script = Mailbox(), model.script(answer())
    middleware = [PIIMiddleware("email"), DriftGuardMiddleware(box)]
    box.send("write to ana@example.com", kind="user", attachments=[Attachment("shot.png", PNG)])
    state = create_agent(driver.chat_model(model.url), middleware=middleware).invoke(prompt("go"))

    asked, mail, _ = split_mail(state["messages"])
    assert (asked.text, mail.text) == ("go", "write to [REDACTED_EMAIL]")
    assert "ana@example.com" not in repr(state["messages"])
    assert [image.content for image in script.requests[0].images] == [PNG]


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


SECRET = "write to bob@example.com"
either_order = pytest.mark.parametrize("ours_first", [True, False], ids=["ours_first", "ours_last"])


def agent_with(others, ours_first, model, box, lookup=lambda _: "found", saver=InMemorySaver):
    ours = [DriftGuardMiddleware(box)]
    return create_agent(
        driver.chat_model(model.url),
        [as_tool(lookup)],
        middleware=ours + others if ours_first else others + ours,
        checkpointer=saver(),
    )


def rewriting(hook, edit):
    """Middleware that edits every message's text, in the state or in the request."""

    def edited(messages):
        return [m.model_copy(update={"content": edit(m.text)}) for m in messages]

    if hook == "before_model":
        return before_model(name="Rewriting")(lambda s, _: {"messages": edited(s["messages"])})
    return wrap_model_call(name="Rewriting")(
        lambda request, send: send(request.override(messages=edited(request.messages)))
    )


@either_order
@pytest.mark.parametrize("site", ["auto", "tool_result_appendix"])
def test_the_users_mail_is_redacted_like_the_prompt(ours_first, site, invoke, model):
    box = Mailbox(site=site, leftover="wake")

    def send(number):
        return lambda: box.send(f"{SECRET} about {number}", kind="user")

    send(0)()
    script = model.script(call("a", during=send(1)), answer(during=send(2)), answer())
    agent = agent_with([PIIMiddleware("email")], ours_first, model, box)
    invoke(agent, prompt("go"), thread("one"))

    assert script.counts("write to [REDACTED_EMAIL]") == [1, 2, 3]
    assert script.counts("bob@") == script.counts("[mail ") == [0, 0, 0]
    assert "bob@" not in repr(agent.get_state(thread("one")).values)
    assert box.status().delivered == 3


def test_held_mail_joins_a_prompt_that_follows_a_call_with_no_result(model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL, kind="user")
    unanswered = AIMessage("", tool_calls=[{"id": "a", "name": "lookup", "args": {}}])

    @wrap_model_call
    def mend(request, send):
        return send(request.override(messages=[request.messages[-1]]))

    messages = [HumanMessage("go"), unanswered, HumanMessage("again")]
    agent_with([mend], True, model, box).invoke({"messages": messages}, thread("one"))
    assert script.counts(MAIL) == [1]


@either_order
def test_a_model_that_a_guard_consults_is_not_the_working_model(ours_first, model):
    box = Mailbox()
    box.send(MAIL, kind="user")
    model.always(answer("unsafe"))

    @wrap_model_call
    def judge(request, _):
        driver.chat_model(model.url).invoke([("system", "Is this safe?"), *request.messages])
        return AIMessage("I cannot help with that.")

    agent_with([judge], ours_first, model, box).invoke(prompt("go"), thread("one"))
    assert (len(model.log), box.fate(1)) == (1, "pending")


def test_an_answer_that_middleware_rebuilds_is_still_the_working_models(model):
    box, _ = Mailbox(), model.script(answer())
    box.send(MAIL)
    rebuild = wrap_model_call(name="Rebuild")(
        lambda request, send: AIMessage(send(request).result[0].text.upper())
    )
    agent_with([rebuild], True, model, box).invoke(prompt("go"), thread("one"))
    assert box.fate(1) == "delivered"


def test_a_langgraph_that_hides_its_nodes_still_delivers_with_a_warning(model, monkeypatch):
    monkeypatch.setattr(_middleware, "get_config", lambda: {"configurable": {}})
    box = Mailbox()
    script = model.script(call("a", during=lambda: box.send(SECRET, kind="user")), answer())
    with pytest.warns(RuntimeWarning, match="list it before your guards"):
        agent_with([PIIMiddleware("email")], True, model, box).invoke(prompt("go"), thread("one"))
    assert script.counts("write to [REDACTED_EMAIL]") == [0, 1]


@either_order
def test_a_guard_on_tool_results_sees_a_peers_mail(ours_first, model):
    box = Mailbox()
    script = model.script(call("a", during=lambda: box.send(SECRET)), answer())
    guard = PIIMiddleware("email", apply_to_input=False, apply_to_tool_results=True)
    agent_with([guard], ours_first, model, box).invoke(prompt("go"), thread("one"))
    assert (script.counts("write to"), script.counts("bob@")) == ([0, 1], [0, 0])


@before_model(can_jump_to=["end"])
def ending_guard(state, _):
    if "bob@" in str([message.content for message in state["messages"]]):
        return {"messages": [AIMessage("I cannot help with that.")], "jump_to": "end"}


@either_order
@pytest.mark.parametrize("saver", [InMemorySaver, lambda: None], ids=["saved", "unsaved"])
@pytest.mark.parametrize(
    "guard", [PIIMiddleware("email", strategy="block"), ending_guard], ids=["raises", "ends"]
)
def test_mail_that_a_guard_blocks_does_not_wedge_the_thread(guard, saver, ours_first, model):
    box = Mailbox()
    model.always(answer())
    blocked, innocent = box.send(SECRET, kind="user").seq, box.send(MAIL).seq
    agent = agent_with([guard], ours_first, model, box, saver=saver)
    for _ in range(9):
        with suppress(PIIDetectionError):
            agent.invoke(prompt("go"), thread("one"))

    assert (box.fate(blocked), box.fate(innocent)) == ("undeliverable", "delivered")
    assert not any(request.count("bob@") for request in model.log)
    assert agent.invoke(prompt("go"), thread("one"))["messages"][-1].text == "done"


@either_order
@pytest.mark.parametrize("hook", ["before_model", "wrap_model_call"])
def test_mail_that_any_middleware_redacts_stays_redacted(hook, ours_first, model):
    box = Mailbox()
    script = model.script(call("a", during=lambda: box.send(SECRET)), fail(500), answer())
    retry = ModelRetryMiddleware(initial_delay=0, retry_on=(Exception,))
    guard = rewriting(hook, lambda text: text.replace("bob@example.com", "someone"))
    agent_with([retry, guard], ours_first, model, box).invoke(prompt("go"), thread("one"))

    assert (script.counts("write to someone"), script.counts("bob@")) == ([0, 1, 1], [0, 0, 0])
    assert box.status().delivered == 1


@either_order
@pytest.mark.parametrize("hook", ["before_model", "wrap_model_call"])
@pytest.mark.parametrize("length", [3, 90], ids=["before_the_mail", "inside_it"])
def test_mail_that_any_middleware_clips_goes_in_again(hook, length, ours_first, model):
    box, script = Mailbox(), model.script(call("a"), answer())
    clip = rewriting(hook, lambda text: text if len(text) <= length else text[:length] + "...")
    agent = agent_with([clip], ours_first, model, box, sending(box).func)
    state = agent.invoke(prompt("go"), thread("one"))

    role, text = script.requests[1].turns[-1]
    assert role == "tool" and text.endswith(f"\n{BLOCK}") and text.count("[drift-guard") == 1
    assert state["messages"][2].text.endswith(BLOCK) and box.status().delivered == 1


@either_order
def test_a_cleared_result_keeps_its_mail_until_it_is_read(ours_first, invoke, model):
    box, script = Mailbox(), model.script(call("a"), call("b"), answer())
    clearing = ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=1, keep=0)])
    agent = agent_with([clearing], ours_first, model, box, sending(box).func)
    state = invoke(agent, prompt("go"), thread("one"))

    assert script.requests[1].turns[-1] == ("tool", f"[cleared]\n{BLOCK}")
    assert script.counts(MAIL) == [0, 1, 0]
    assert state["messages"][2].text == f"found\n{BLOCK}"


@pytest.mark.parametrize("kind", ["peer", "user"])
def test_mail_joins_a_prompt_that_has_an_image(kind, model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL, kind=kind)
    image = {"type": "image", "base64": base64.b64encode(PNG).decode(), "mime_type": "image/png"}
    agent_with([], True, model, box).invoke({"messages": [HumanMessage([image])]}, thread("one"))

    [[picture, text]] = [message["content"] for message in script.requests[0].body["messages"]]
    assert picture["type"] == "image_url" and text["text"].startswith("[drift-guard")
    assert text["text"].endswith(MAIL) and box.status().delivered == 1


@either_order
def test_a_helpers_call_is_not_the_working_models(ours_first, model):
    box, script = Mailbox(), model.script(fail(500))
    model.aside(lambda request: "tools" not in request.body, '{"tools": ["lookup"]}')
    seq = box.send(MAIL).seq
    others = [ModelRetryMiddleware(max_retries=0), LLMToolSelectorMiddleware()]
    state = agent_with(others, ours_first, model, box).invoke(prompt("go"), thread("one"))

    assert [request.count(MAIL) for request in model.log] == [1, 1] and len(script.requests) == 1
    assert box.fate(seq) == "pending" and state["messages"][0].text == "go"


@either_order
@pytest.mark.parametrize("decision", ["approve", "reject"])
def test_mail_sent_while_a_human_decides_follows_the_decision(decision, ours_first, model):
    box, script = Mailbox(), model.script(call("a"), answer())
    box.send("held")
    agent = agent_with([HumanInTheLoopMiddleware({"lookup": True})], ours_first, model, box)
    agent.invoke(prompt("go"), thread("one"))
    assert box.status().delivered == 1
    box.send(MAIL, kind="user")
    agent.invoke(Command(resume={"decisions": [{"type": decision}]}), thread("one"))

    assert (script.counts("held"), script.counts(MAIL)) == ([1, 1], [0, 1])


@pytest.mark.parametrize(("ours_first", "runs"), [(True, 2), (False, 3)])
def test_an_earlier_hook_runs_once_more_when_there_is_new_mail(ours_first, runs, model):
    box, seen = Mailbox(), []
    model.script(call("a"), answer())
    counting = before_model(name="Counting")(lambda state, _: seen.append(state))
    agent = agent_with([counting], ours_first, model, box, sending(box).func)
    agent.invoke(prompt("go"), thread("one"))
    assert len(seen) == runs and MAIL in seen[-1]["messages"][-1].text


@pytest.mark.parametrize(("ours_first", "sees_it"), [(True, True), (False, False)])
def test_a_before_agent_guard_sees_held_mail_only_if_it_is_listed_after(ours_first, sees_it, model):
    box, seen = Mailbox(), []
    model.script(answer())
    box.send(MAIL, kind="user")
    guard = before_agent(name="Guard")(lambda state, _: seen.append(state["messages"][-1].text))
    agent_with([guard], ours_first, model, box).invoke(prompt("go"), thread("one"))
    assert (MAIL in seen[0]) == sees_it


@both_forms
def test_a_history_that_the_caller_kept_from_a_failed_run_holds_the_mail_once(build, model):
    box, script = Mailbox(), model.script(call("a"), fail(500), answer())
    graph, states = build(model.url, [sending(box)], box), []
    with pytest.raises(Exception, match="scripted failure"):
        states.extend(graph.stream(prompt("go"), stream_mode="values"))
    graph.invoke({"messages": states[-1]["messages"]})
    assert script.requests[2].turns[-1] == ("tool", f"found\n{BLOCK}")


@both_forms
def test_mail_that_was_drained_after_a_failure_is_not_read_from_the_checkpoint(build, model):
    box, script = Mailbox(), model.script(call("a"), fail(500), answer())
    graph = build(model.url, [sending(box)], box, InMemorySaver())
    with pytest.raises(Exception, match="scripted failure"):
        graph.invoke(prompt("go"), thread("one"))
    assert [message.text for message in box.drain()] == [MAIL]
    state = graph.invoke(prompt("again"), thread("one"))
    assert script.counts(MAIL) == [0, 1, 0] and MAIL not in repr(state)


@both_forms
@pytest.mark.parametrize("was_answered", [True, False])
def test_a_receipt_that_the_first_version_saved_still_works(build, was_answered, model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL, sender="pm")
    batch = box.take()
    batch.release()
    stamp = {"drift_guard_receipt": batch.receipt}
    history = [
        HumanMessage("go"),
        AIMessage("", tool_calls=[{"name": "lookup", "args": {"key": "a"}, "id": "1"}]),
        ToolMessage(f"found\n{BLOCK}", tool_call_id="1", response_metadata=stamp),
        *([AIMessage("done"), HumanMessage("again")] if was_answered else []),
    ]
    build(model.url, [sending(None)], box).invoke({"messages": history})
    assert script.counts(MAIL) == [1] and (box.status().delivered, box.pending) == (1, 0)


@either_order
def test_a_deep_agent_shrinks_a_request_with_the_users_mail_if_ours_is_last(ours_first, model):
    box = Mailbox()
    first = call("a", during=lambda: box.send(SECRET, kind="user"))
    script = model.script(first, full_context(), answer())
    model.aside(lambda request: "tools" not in request.body)
    middleware = [DriftGuardMiddleware(box), PIIMiddleware("email")][:: 1 if ours_first else -1]
    tools = [as_tool(lambda _: "padding\n" * 2000)]
    agent = create_deep_agent(driver.chat_model(model.url), tools, middleware=middleware)
    if ours_first:
        with pytest.raises(ContextOverflowError):
            agent.invoke(prompt("go"))
        assert box.pending == 1
    else:
        *_, result, mail, _ = agent.invoke(prompt("go"))["messages"]
        assert script.requests[-1].turns[-2:] == [("tool", result.text), ("user", mail.text)]
        assert mail.text.endswith("write to [REDACTED_EMAIL]") and box.status().delivered == 1
    assert not any(request.count("bob@") for request in model.log)


def test_mail_that_is_cut_before_we_see_its_redaction_goes_in_again_as_it_was_sent(model):
    box = Mailbox()
    script = model.script(call("a", during=lambda: box.send(SECRET)), answer())
    guard = PIIMiddleware("email", apply_to_tool_results=True)
    others = [guard, rewriting("before_model", lambda text: text[:5])]
    agent_with(others, True, model, box).invoke(prompt("go"), thread("one"))
    assert script.counts(SECRET) == [0, 1]


@both_forms
def test_the_run_goes_on_when_the_store_fails(build, model, redis_server):
    box = Mailbox("one", store=redis_server.url)
    box.send(MAIL)
    script = model.script(call("a", during=redis_server.kill), answer())
    state = build(model.url, [as_tool(lambda _: "found")], box).invoke(prompt("go"))
    assert script.counts(MAIL) == [1, 1] and state["messages"][0].text.endswith(MAIL)


def graph_around(model_node, box):
    graph = StateGraph(MessagesState).add_node("model", model_node)
    graph.add_node("mail", mail_node(box)).add_node("end", end_node(box, "model"))
    graph.add_edge(START, "mail").add_edge("mail", "model").add_edge("model", "end")
    return graph.add_edge("end", END).compile()


@pytest.mark.parametrize(
    ("edit", "fate"),
    [
        (lambda text: text.replace("staging", "[hidden]"), "delivered"),
        (lambda text: text[:-3], "pending"),
        (lambda text: "[cleared]", "pending"),
    ],
    ids=["redacts", "clips", "clears"],
)
def test_the_nodes_see_what_a_model_node_did_to_the_mail(edit, fate, model):
    box, _ = Mailbox(), model.script(answer())
    seq = box.send(MAIL).seq

    def model_node(state):
        edited = [m.model_copy(update={"content": edit(m.text)}) for m in state["messages"]]
        return {"messages": [driver.chat_model(model.url).invoke(edited)]}

    state = graph_around(model_node, box).invoke(prompt("go"))
    assert (box.fate(seq), MAIL in state["messages"][0].text) == (fate, fate == "delivered")


def test_the_nodes_must_trust_a_model_node_that_hides_its_request():
    """It calls no LangChain chat model with the state's messages, so any answer counts."""
    box = Mailbox()
    seq = box.send(MAIL).seq
    graph_around(lambda _: {"messages": [AIMessage("it failed")]}, box).invoke(prompt("go"))
    assert box.fate(seq) == "delivered"


def test_the_nodes_take_a_failure_that_they_cannot_see_for_a_refusal():
    box = Mailbox()
    seq = box.send(MAIL).seq

    def model_node(state):
        if MAIL in state["messages"][-1].text:
            raise ConnectionError
        return {"messages": [AIMessage("done")]}

    graph = graph_around(model_node, box)
    for _ in range(6):
        with suppress(ConnectionError):
            graph.invoke(prompt("go"))
    assert box.fate(seq) == "undeliverable"
