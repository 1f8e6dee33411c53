import asyncio

from drift_guard import Mailbox
from drift_guard.crewai import DriftGuardHooks
from drivers.crewai import agent, crew
from scripted_model import answer, call, fail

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
