"""What is particular to Microsoft Agent Framework."""

import threading

import pytest
from agent_framework import (
    Agent,
    AgentLoopMiddleware,
    AgentResponse,
    AgentSession,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ContextProvider,
    FileHistoryProvider,
    Message,
    MiddlewareTermination,
    ResponseStream,
    SelectiveToolCallCompactionStrategy,
    agent_middleware,
    chat_middleware,
    create_harness_agent,
    function_middleware,
    tool,
)
from agent_framework.exceptions import ChatClientException
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from agent_framework.orchestrations import HandoffBuilder
from drift_guard import Attachment, Mailbox, Mailboxes, ReadMail, _native
from drift_guard.agent_framework import DriftGuardMiddleware, split_mail
from drivers import run_async
from drivers.agent_framework import agent, history, run
from pydantic import BaseModel
from scripted_model import PNG, Reply, answer, call, fail, text_of

MAIL = "use the staging db"
SECRET = "write to bob@example.com"
either_way = pytest.mark.parametrize("streamed", [False, True], ids=["plain", "streamed"])
CHAT_PLACES = ["client", "before", "after", "provider"]


def ours(box):
    return [DriftGuardMiddleware(box)]


def sending(box, text=MAIL, **fields):
    """A tool's function, during which mail arrives."""
    return lambda key: box.send(text, sender="ana", **fields) and f"value of {key}"


def go(agent, prompt="go", streamed=False, **options):
    return run_async(run(agent, prompt, streamed, **options))


class Providing(ContextProvider):
    def __init__(self, middleware):
        super().__init__("guards")
        self.middleware = middleware

    async def before_run(self, *, context, **_):
        context.extend_middleware(self.source_id, self.middleware)


def guarded(model, box, guard, place, function=str, context_providers=(), **options):
    """An agent with `guard` in one of the places where middleware can stand."""
    return agent(
        model.url,
        function,
        {"before": [guard, *ours(box)], "after": [*ours(box), guard]}.get(place, ours(box)),
        client={"middleware": [guard]} if place == "client" else {},
        context_providers=[
            *context_providers,
            *([Providing(guard)] if place == "provider" else []),
        ],
        **options,
    )


def rewriting(edit, in_place=False):
    def rewritten(content):
        if content.type == "function_result":
            return Content.from_function_result(content.call_id, result=edit(content.result))
        return Content.from_text(edit(content.text)) if content.type == "text" else content

    async def guard(context, call_next):
        if in_place:
            for message in context.messages:
                message.contents = list(map(rewritten, message.contents))
        else:
            context.messages = [
                Message(it.role, list(map(rewritten, it.contents))) for it in context.messages
            ]
        await call_next()

    return guard


def redact(text):
    return text.replace("bob@example.com", "[email]")


@chat_middleware
async def block_secrets(context, call_next):
    async def refusal():
        yield ChatResponseUpdate(role="assistant", contents=[Content.from_text("blocked")])

    if not any(SECRET in message.text for message in context.messages):
        return await call_next()
    stream = ResponseStream(refusal(), finalizer=ChatResponse.from_updates)
    context.result = stream if context.stream else await stream.get_final_response()


def mail_in(messages):
    return [it.text for it in split_mail(messages) if isinstance(it, ReadMail)]


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("place", CHAT_PLACES)
def test_what_chat_middleware_redacts_stays_redacted(model, place, in_place):
    box, session, script = Mailbox(), AgentSession(), model.script(call("a"), answer())
    box.send(SECRET, kind="user")

    def both(key):
        return sending(box, SECRET)(key) and sending(box, SECRET, kind="user")(key)

    guard = chat_middleware(rewriting(redact, in_place))
    go(guarded(model, box, guard, place, both), streamed=in_place, session=session)

    assert (script.counts("bob@"), script.counts("to [email]")) == ([0, 0], [1, 3])
    assert script.counts("[mail ") == [0, 0] and box.status().delivered == 3
    assert mail_in(history(session)) == ["write to [email]"] * 3
    assert "bob@" not in repr(session.to_dict()) and "[mail " not in repr(session.to_dict())


@pytest.mark.parametrize("place", ["before", "provider"])
def test_what_middleware_clips_goes_in_again(model, place):
    box, script = Mailbox(), model.script(call("a"), answer())
    box.send("first " * 20, kind="user")
    guard = chat_middleware(rewriting(lambda text: text[:30]))
    go(guarded(model, box, guard, place, sending(box)))

    assert (script.requests[0].count("first"), script.counts(MAIL)) == (20, [0, 1])
    assert script.counts("[mail ") == [0, 0] and box.status().delivered == 2


def test_later_agent_middleware_sees_the_mail_of_a_prompt_and_of_a_wake(model):
    box, session = Mailbox(leftover="wake"), AgentSession()
    script = model.script(answer(during=lambda: box.send(SECRET, kind="user")), answer())
    box.send(SECRET, kind="user")
    go(guarded(model, box, agent_middleware(rewriting(redact)), "after"), session=session)

    assert (script.counts("bob@"), script.counts("to [email]")) == ([0, 0], [1, 2])
    assert mail_in(history(session)) == ["write to [email]"] * 2


@pytest.mark.parametrize(
    ("place", "streamed", "saves_each_call"),
    [("client", False, False), ("after", True, False)]
    + [("provider", streamed, True) for streamed in (False, True)],
)
def test_blocked_mail_is_never_sent_or_saved(model, tmp_path, place, streamed, saves_each_call):
    box, session, files = Mailbox(), AgentSession(), FileHistoryProvider(tmp_path)
    model.always(answer())
    options = {"require_per_service_call_history_persistence": saves_each_call}
    coder = guarded(model, box, block_secrets, place, context_providers=[files], **options)
    box.send(SECRET, kind="user", attachments=[Attachment("a.png", PNG)])
    box.send(MAIL, kind="user")
    answers = [go(coder, f"task {n}", streamed, session=session).text for n in range(8)]

    assert answers[0] == "blocked" and answers[-1] == "done"
    assert (box.fate(1), box.fate(2)) == ("undeliverable", "delivered")
    assert not any(request.count(SECRET) or request.images for request in model.log)
    assert mail_in(run_async(files.get_messages(session.session_id))) == [MAIL]


@pytest.mark.parametrize("error", [MiddlewareTermination, PermissionError])
def test_mail_that_makes_agent_middleware_stop_the_run_is_set_aside(model, error):
    @agent_middleware
    async def guard(context, call_next):
        if SECRET in context.messages[-1].text:
            context.result = AgentResponse(messages=[Message("assistant", ["blocked"])])
            raise error
        await call_next()

    box, outcomes = Mailbox(), []
    model.always(answer())
    box.send(SECRET, kind="user")
    coder = guarded(model, box, guard, "after")
    for _ in range(6):
        try:
            outcomes.append(go(coder).text)
        except PermissionError:
            outcomes.append("blocked")
    assert (outcomes[0], outcomes[-1], box.fate(1)) == ("blocked", "done", "undeliverable")


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_run_that_middleware_tries_again_still_has_the_users_mail(model, place):
    @agent_middleware
    async def retry(context, call_next):
        try:
            await call_next()
        except ChatClientException:
            await call_next()

    box, session = Mailbox(), AgentSession()
    script = model.script(call("a"), call("b"), fail(500), answer())
    box.send("early", kind="user")

    def send_key(key):
        return sending(box, f"after {key}", kind="user")(key)

    go(guarded(model, box, retry, place, send_key), session=session)

    assert [script.requests[3].count(it) for it in ("early", "after a", "after b")] == [1, 1, 1]
    assert mail_in(history(session)) == ["early", "after a", "after b"]


@pytest.mark.parametrize("place", ["before", "after"])
@either_way
def test_each_round_of_a_loop_takes_mail(model, place, streamed):
    box, session = Mailbox(), AgentSession()
    script = model.script(answer(during=lambda: box.send(MAIL, kind="user")), answer())
    loop = AgentLoopMiddleware(lambda **_: True, max_iterations=2)
    go(guarded(model, box, loop, place), streamed=streamed, session=session)
    assert (script.counts(MAIL), mail_in(history(session))) == ([0, 1], [MAIL])


def test_the_stream_hooks_of_other_middleware_apply_to_a_wake_too(model):
    @agent_middleware
    async def shout(context, call_next):
        def louder(update):
            if update.text:
                update.contents = [Content.from_text(update.text.upper())]

        context.stream_transform_hooks.append(louder)
        await call_next()

    async def read(stream):
        return "".join([update.text async for update in stream])

    box = Mailbox(leftover="wake")
    model.script(call("a"), answer("one ", lambda: box.send(MAIL)), answer("two"))
    coder = guarded(model, box, shout, "after", sending(box, kind="user"))
    assert run_async(read(coder.run("go", stream=True))) == "ONE TWO"


@either_way
def test_a_wake_without_a_session_has_the_whole_run(model, streamed):
    box = Mailbox(leftover="wake")
    script = model.script(call("a"), answer("one", lambda: box.send("late")), answer("two"))
    result = go(agent(model.url, sending(box, kind="user"), ours(box)), streamed=streamed)

    assert script.requests[2].turns[:-2] == script.requests[1].turns
    assert script.counts("late") == [0, 0, 1]
    assert [it.text for it in result.messages if it.text] == ["one", "two"]
    assert result.usage_details["input_token_count"] == 3


@either_way
def test_structured_output_is_that_of_the_last_turn(model, streamed):
    class Count(BaseModel):
        rows: int

    box = Mailbox(leftover="wake")
    model.script(call("a"), answer('{"rows": 1}', lambda: box.send(MAIL)), answer('{"rows": 2}'))
    coder = agent(model.url, sending(box, kind="user"), ours(box))
    assert go(coder, streamed=streamed, options={"response_format": Count}).value == Count(rows=2)


@either_way
def test_mail_waits_through_an_approval_and_follows_its_result(model, streamed):
    @tool(approval_mode="always_require")
    def deploy(key: str):
        return "deployed"

    def lookup(key: str):
        return sending(box, "early", kind="user")(key)

    box, session = Mailbox(leftover="wake"), AgentSession()
    late = lambda: (box.send(MAIL), box.send("late", kind="user"))
    script = model.script(call("a"), call("b", tool="deploy", during=late), answer())
    coder = agent(model.url, None, ours(box), tools=[lookup, deploy])
    [request] = go(coder, streamed=streamed, session=session).user_input_requests
    assert box.pending == 2

    approval = Message("user", [request.to_function_approval_response(True)])
    assert go(coder, approval, streamed, session=session).text == "done"
    result, user = script.requests[2].turns[-2:]
    assert result[1].startswith("deployed\n") and MAIL in result[1] and "late" in user[1]
    assert "before the latest prompt" not in text_of(script.requests[2])
    assert mail_in(history(session)) == ["early", MAIL, "late"]


@pytest.mark.parametrize("shares_session", [False, True])
@either_way
def test_an_agent_that_is_a_tool_leaves_its_parents_mail(model, streamed, shares_session):
    boxes = Mailboxes()
    mail = boxes if shares_session else boxes["one"]
    child = agent(model.url, sending(boxes["one"]), ours(mail), name="helper")
    helper = child.as_tool(arg_name="key", propagate_session=shares_session)
    script = model.script(call("task", tool="helper"), call("a"), answer(), answer())
    parent = agent(model.url, None, ours(mail), tools=[helper])
    go(parent, streamed=streamed, session=AgentSession(session_id="one"))
    assert script.counts(MAIL) == [0, 0, 0, 1]


def test_an_agent_that_is_a_tool_reads_a_mailbox_of_its_own(model):
    box = Mailbox()
    child = agent(model.url, sending(box), ours(box), name="helper")
    script = model.script(call("task", tool="helper"), call("a"), answer(), answer())
    go(agent(model.url, None, ours(Mailbox()), tools=[child.as_tool(arg_name="key")]))
    assert script.counts(MAIL) == [0, 0, 1, 0]


@either_way
def test_the_users_mail_follows_a_handoff_once_and_a_peers_stays(model, streamed):
    box = Mailbox(leftover="wake")

    def member(name):
        options = {"name": name, "require_per_service_call_history_persistence": True}
        return agent(model.url, sending(box, "late", kind="user"), ours(box), **options)

    def hand_to(name):
        return Reply(calls=[(f"handoff_to_{name}", {})])

    async def work():
        coder, reviewer = member("coder"), member("reviewer")
        team = HandoffBuilder(participants=[coder, reviewer]).with_start_agent(coder).build()
        running = team.run("go", stream=streamed)
        await (running.get_final_response() if streamed else running)

    first = call("a", during=lambda: box.send(MAIL))
    script = model.script(first, hand_to("reviewer"), hand_to("coder"), answer())
    box.send("early", kind="user")
    run_async(work())
    assert (script.counts("early"), script.counts("late")) == ([1, 1, 1, 1], [0, 1, 1, 1])
    assert script.counts(MAIL) == [0, 1, 0, 1]


@either_way
def test_the_frameworks_own_harness_takes_mail(model, tmp_path, monkeypatch, streamed):
    def lookup(key: str):
        return sending(box)(key) and sending(box, "stop", kind="user")(key)

    monkeypatch.chdir(tmp_path)
    box, session = Mailbox(leftover="wake"), AgentSession()
    script = model.script(
        call("a"), answer(during=lambda: box.send("late", sender="pm")), answer(), answer()
    )
    coder = create_harness_agent(
        agent(model.url, str, []).client,
        max_context_window_tokens=100_000,
        max_output_tokens=1000,
        tools=[lookup],
        middleware=ours(box),
    )
    go(coder, streamed=streamed, session=session)
    go(coder, streamed=streamed, session=session)
    assert script.counts(MAIL) == script.counts("(user): stop") == [0, 1, 1, 1]
    assert script.counts("from pm: late") == [0, 0, 1, 1]


def test_mail_that_compaction_drops_with_its_result_is_sent_all_the_same(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    strategy = SelectiveToolCallCompactionStrategy(keep_last_tool_call_groups=0)
    go(agent(model.url, sending(box), ours(box), compaction_strategy=strategy))
    assert (script.counts("value of a"), script.counts(MAIL)) == ([0, 0], [0, 1])
    assert box.fate(1) == "delivered"


def test_a_run_that_ends_on_a_tool_is_not_woken(model):
    @function_middleware
    async def finish(context, call_next):
        await call_next()
        raise MiddlewareTermination

    box, script = Mailbox(leftover="wake"), model.script(call("a"))
    go(guarded(model, box, finish, "after", sending(box)))
    assert (len(script.requests), box.pending) == (1, 1)


def test_a_stream_that_is_never_read_takes_no_mail(model):
    box = Mailbox()
    box.send(MAIL)
    stream = agent(model.url, str, ours(box)).run("go", stream=True)
    assert box.pending == 1
    model.script(answer())
    assert run_async(stream.get_final_response()).text == "done" and box.fate(1) == "delivered"


@pytest.mark.parametrize("is_closed", [True, False])
def test_the_mail_of_a_stream_that_is_left_comes_again_marked(model, is_closed):
    async def leave():
        stream = coder.run("go", stream=True, session=session)
        async for update in stream:
            if update.text:
                break
        if is_closed:
            await stream.close()
            assert box.pending == 1
        await coder.run("go", session=session)
        await stream.close()

    box, session, script = Mailbox(), AgentSession(), model.script(answer(), answer())
    coder = agent(model.url, str, ours(box))
    box.send(MAIL)
    run_async(leave())
    assert (script.counts(MAIL), script.counts("may be a repeat")) == ([1, 1], [0, 1])
    assert box.fate(1) == "delivered"


def test_a_new_process_has_the_mail_in_its_history_file(model, tmp_path):
    def start():
        box = Mailbox("coder", store=tmp_path / "mail.db")
        both = lambda key: sending(box)(key) and sending(box, "stop", kind="user")(key)
        return agent(model.url, both, ours(box), context_providers=[FileHistoryProvider(tmp_path)])

    script = model.script(call("a"), answer(), answer())
    go(start(), streamed=True, session=AgentSession(session_id="one"))
    go(start(), session=AgentSession(session_id="one"))
    assert script.requests[2].turns[:-2] == script.requests[1].turns
    assert script.counts(MAIL) == script.counts("stop") == [0, 1, 1]


def test_the_callers_prompt_and_the_tools_own_result_are_not_edited(model):
    box, prompt, result = Mailbox(), Message("user", ["go"]), Content.from_text("3 rows")
    script = model.script(call("a"), answer())
    box.send("early")
    go(agent(model.url, lambda _: box.send(MAIL) and [result], ours(box)), prompt)
    assert (script.counts("early"), script.counts(MAIL)) == ([1, 1], [0, 1])
    assert (prompt.text, result.text) == ("go", "3 rows")


def test_mail_follows_a_result_that_is_an_image(model):
    box, session, script = Mailbox(), AgentSession(), model.script(call("a"), answer())
    image = Content.from_data(PNG, "image/png")
    options = {"api": OpenAIChatClient, "default_options": {"store": False}}
    go(
        agent(model.url, lambda _: box.send(MAIL) and [image], ours(box), **options),
        session=session,
    )

    assert [it.role for it in script.requests[1].images] == ["tool"]
    assert script.counts(MAIL) == [0, 1] and mail_in(history(session)) == [MAIL]
    assert MAIL not in repr([it.to_dict() for it in split_mail(history(session))[:3]])


def test_the_chat_completions_client_sends_an_image_just_after_its_label(model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL, attachments=[Attachment("a.png", PNG)])
    go(agent(model.url, str, ours(box)))
    _, label, image = script.requests[0].body["messages"]
    assert "attachment 1 of message 1" in label["content"]
    assert image["content"][0]["type"] == "image_url"


def test_a_run_goes_on_while_the_store_is_down(model, redis_server):
    box, script = Mailbox("coder", store=redis_server.url), model.script(call("a"), answer())
    box.send(MAIL)
    assert go(agent(model.url, lambda _: redis_server.kill() or "3", ours(box))).text == "done"
    assert script.counts(MAIL) == [1, 1]


def test_the_event_loop_never_waits_for_the_store(model, tmp_path, monkeypatch):
    class Watched:
        """Notes the thread of each native call that does I/O."""

        def __init__(self, *arguments):
            self.native = native(*arguments)

        def __getattr__(self, name):
            if name in ("take", "resume", "end"):
                threads.setdefault(name, set()).add(threading.get_ident())
            return getattr(self.native, name)

    @chat_middleware
    async def retry(context, call_next):
        loops.add(threading.get_ident())
        try:
            await call_next()
        except ChatClientException:
            await call_next()

    native, threads, loops = _native.Delivery, {}, set()
    monkeypatch.setattr(_native, "Delivery", Watched)
    box = Mailbox("coder", store=tmp_path / "mail.db", leftover="wake")
    script = model.script(call("a"), fail(500), answer(during=lambda: box.send(MAIL)), answer())
    go(guarded(model, box, retry, "after", sending(box)))

    assert script.counts(MAIL) == [0, 1, 1, 2]
    assert len(threads) == 3 and all(loops.isdisjoint(it) for it in threads.values())


def test_mistakes_are_named(model):
    with pytest.raises(TypeError, match="expected a Mailbox or Mailboxes, not str"):
        DriftGuardMiddleware("coder")
    with pytest.raises(ValueError, match="needs a session"):
        go(agent(model.url, str, ours(Mailboxes())))
    with pytest.raises(TypeError, match="chat client takes middleware"):
        go(Agent(object(), middleware=ours(Mailbox())))
    box = Mailbox()
    box.send(MAIL)
    with pytest.raises(ValueError, match="two DriftGuardMiddleware"):
        go(agent(model.url, str, ours(box) + ours(Mailbox())))
    assert box.pending == 1


def test_other_agents_on_the_same_client_are_left_alone(model):
    box, script = Mailbox(), model.script(answer(), answer())
    client = OpenAIChatCompletionClient(model="scripted")
    go(Agent(client), middleware=ours(box))
    box.send(MAIL)
    go(Agent(client))
    assert (script.counts(MAIL), box.pending) == ([0, 0], 1)
