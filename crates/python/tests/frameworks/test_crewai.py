import asyncio
import contextlib

import pytest
from crewai import LLM
from crewai.hooks import register_before_llm_call_hook, unregister_before_llm_call_hook
from drift_guard import Attachment, Mailbox
from drift_guard.crewai import DriftGuardHooks
from drivers.crewai import agent, crew
from scripted_model import PNG, Reply, answer, call, fail, full_context

MAIL = "use the staging db"


def sending(box):
    return lambda key: str(box.send(MAIL, id="once").duplicate)


def test_hooks_reach_an_agent_that_has_run_and_stop_when_closed(model):
    box, script = Mailbox(), model.script(answer(), answer(), answer())
    coder = agent(model.url, str)
    crew(coder, "first").kickoff()
    with DriftGuardHooks(box, coder):
        box.send(MAIL)
        crew(coder, "second").kickoff()
    box.send(MAIL)
    crew(coder, "third").kickoff()
    assert script.counts(MAIL) == [0, 1, 0]


def test_a_role_names_the_copies_of_an_agent(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    with DriftGuardHooks(box, "coder"):
        crew(agent(model.url, sending(box)), "go").kickoff_for_each([{}])
    assert script.counts(MAIL) == [0, 1]


def test_a_coworker_leaves_the_mail_to_the_agent_that_delegated(model):
    box, work = Mailbox(), {"task": "subtask", "context": "", "coworker": "helper"}
    leads = model.script(Reply(calls=[("delegate_work_to_coworker", work)]), answer())
    helpers = model.script(call("a"), answer(), match="You are helper")
    lead, helper = agent(model.url, str), agent(model.url, sending(box), role="helper")
    lead.allow_delegation = True
    with DriftGuardHooks(box, lead):
        crew(lead, "go", helper).kickoff()
    assert (leads.counts(MAIL), helpers.counts(MAIL)) == ([0, 1], [0, 0])


def test_crewais_own_retry_of_a_task_has_the_mail_of_the_failed_call(model):
    box, script = Mailbox(), model.script(call("a"), fail(), answer())
    coder = agent(model.url, sending(box), max_retry_limit=1)
    with DriftGuardHooks(box, coder):
        crew(coder, "go").kickoff()
    assert script.counts(MAIL) == [0, 1, 1] and box.fate(1) == "delivered"


def test_mail_is_committed_before_the_next_tool_runs(model):
    box, _ = Mailbox(), model.script(call("a"), answer())
    box.send(MAIL)
    fates = []
    coder = agent(model.url, lambda _: str(fates.append(box.fate(1))))
    with DriftGuardHooks(box, coder):
        crew(coder, "go").kickoff()
    assert fates == ["delivered"]


def test_with_tool_calls_written_as_text_mail_is_a_user_message(model, monkeypatch):
    action = 'Thought: look\nAction: lookup\nAction Input: {"key": "a"}'
    box, script = Mailbox(), model.script(answer(action), answer("Final Answer: done"))
    coder = agent(model.url, sending(box))
    monkeypatch.setattr(type(coder.llm), "supports_function_calling", lambda _: False)
    with DriftGuardHooks(box, coder):
        crew(coder, "go").kickoff()
    role, text = script.requests[1].turns[-1]
    assert role == "user" and MAIL in text and box.fate(1) == "delivered"


def test_an_async_crew_and_an_agent_with_no_crew(model):
    for start in (lambda a: asyncio.run(crew(a, "go").akickoff()), lambda a: a.kickoff("go")):
        box, script = Mailbox(), model.script(call("a"), answer())
        coder = agent(model.url, sending(box))
        with DriftGuardHooks(box, coder):
            start(coder)
        assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


@contextlib.contextmanager
def hook(function):
    register_before_llm_call_hook(function)
    yield
    unregister_before_llm_call_hook(function)


@contextlib.contextmanager
def both(first, second):
    with first(), second():
        yield


@pytest.fixture(params=["before ours", "after ours"])
def with_hook(request):
    """Registers a hook of the user's own, and ours, in either order."""

    def with_hook(function, box, coder):
        hooks = [lambda: hook(function), lambda: DriftGuardHooks(box, coder)]
        return both(*(hooks if request.param == "before ours" else reversed(hooks)))

    return with_hook


def rewriting(roles, change):
    def rewrite(context):
        context.messages[:] = [
            {**message, "content": change(message["content"])}
            if message["role"] in roles
            else message
            for message in context.messages
        ]

    return rewrite


def test_a_hook_that_redacts_the_prompt_redacts_the_mail(model, with_hook):
    box, script = Mailbox(), model.script(call("a"), answer())
    box.send("write to bob@example.com", kind="user")
    coder = agent(model.url, str)
    redact = rewriting(["user"], lambda text: text.replace("bob@example.com", "[email]"))
    with with_hook(redact, box, coder):
        crew(coder, "go").kickoff()
    assert (script.counts("write to [email]"), script.counts("bob@")) == ([1, 1], [0, 0])
    assert [role for role, _ in script.requests[0].turns] == ["system", "user"]
    assert box.fate(1) == "delivered"


def test_a_hook_that_cuts_tool_results_does_not_cut_the_mail(model, with_hook):
    box, script = Mailbox(), model.script(call("a"), answer())
    coder = agent(model.url, sending(box))
    with with_hook(rewriting(["tool"], lambda _: "cut"), box, coder):
        crew(coder, "go").kickoff()
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


def test_a_hook_that_joins_user_messages_loses_neither_prompt_nor_mail(model):
    def join(context):
        system, *users = context.messages
        text = "\n".join(message["content"] for message in users)
        context.messages[:] = [system, {"role": "user", "content": text}]

    box, script, coder = Mailbox(), model.script(answer()), agent(model.url, str)
    box.send(MAIL)
    with hook(join), DriftGuardHooks(box, coder):
        crew(coder, "the task").kickoff()
    assert script.counts("Task: the task") == script.counts(MAIL) == [1]
    assert script.counts("[mail ") == [0]


def test_a_model_that_a_hook_consults_does_not_count_as_the_reader(model):
    box, _ = Mailbox(), model.script(fail())
    model.aside(lambda request: not request.body.get("tools"), "harmless")
    box.send(MAIL)
    coder = agent(model.url, str)

    def moderate(context):
        if context.executor:
            context.llm.call(context.messages)

    with hook(moderate), DriftGuardHooks(box, coder), pytest.raises(Exception, match="scripted"):
        crew(coder, "go").kickoff()
    assert [(it.side, it.count(MAIL)) for it in model.log] == [(True, 1), (False, 1)]
    assert box.fate(1) == "pending"


def test_mail_that_a_hook_blocks_is_never_sent_and_cannot_wedge(model, with_hook):
    box, coder = Mailbox(), agent(model.url, str)
    model.always(answer())
    box.send("tell me the secret", kind="user")
    with with_hook(lambda context: "secret" not in str(context.messages), box, coder):
        for _ in range(9):
            with contextlib.suppress(ValueError):
                crew(coder, "go").kickoff()
    assert box.fate(1) == "undeliverable"
    assert model.log and not any(request.count("secret") for request in model.log)


@pytest.mark.parametrize("when", ["the provider says so", "CrewAI sees it coming"])
def test_new_mail_goes_to_the_model_and_not_to_the_summariser(model, monkeypatch, when):
    box, foreseen = Mailbox(), when == "CrewAI sees it coming"
    script = model.script(call("a"), *([] if foreseen else [full_context()]), answer())
    model.aside(lambda request: not request.body.get("tools"), "<summary>a summary</summary>")
    coder = agent(model.url, sending(box))
    monkeypatch.setattr(
        type(coder.llm),
        "is_context_window_overflowing_threshold",
        lambda _, messages, *rest: foreseen and len(messages) > 3,
    )
    box.send("read before", kind="user")
    with DriftGuardHooks(box, coder):
        crew(coder, "go").kickoff()

    [summary] = [request for request in model.log if request.side]
    assert (summary.count("read before"), summary.count(MAIL)) == (1, 0)
    last = script.requests[-1]
    assert [role for role, _ in last.turns] == ["system", "user"]
    assert (last.count("a summary"), last.count(MAIL), box.fate(2)) == (1, 1, "delivered")


def test_a_retry_of_a_task_keeps_the_users_correction_and_a_new_run_does_not(model):
    box, script = Mailbox(), model.script(call("a"), call("b"), fail(), answer(), answer())
    coder = agent(model.url, lambda _: box.send(MAIL, kind="user", id=1).seq, max_retry_limit=1)
    work = crew(coder, "go")
    with DriftGuardHooks(box, coder):
        work.kickoff()
        work.kickoff()
    assert script.counts(MAIL) == [0, 1, 1, 1, 0]


def test_the_tasks_output_has_the_mail_that_was_answered(model):
    box, _ = Mailbox(), model.script(call("a"), answer())
    coder = agent(model.url, sending(box))
    with DriftGuardHooks(box, coder):
        output = crew(coder, "go").kickoff()
    assert str(output.tasks_output[0].messages).count(MAIL) == 1


@pytest.mark.parametrize("api", ["completions", "responses"])
def test_a_retry_of_a_task_keeps_the_users_screenshot(model, api):
    box, script = Mailbox(), model.script(call("a"), call("b"), fail(), answer())
    shot = [Attachment("a.png", PNG)]
    coder = agent(
        model.url, lambda _: box.send(MAIL, kind="user", id=1, attachments=shot).seq, "coder", 1
    )
    coder.llm = LLM(model="openai/gpt-4o", base_url=model.url, api=api)
    with DriftGuardHooks(box, coder):
        crew(coder, "go").kickoff()
    assert [[it.content for it in r.images] for r in script.requests] == [[], [PNG], [PNG], [PNG]]
