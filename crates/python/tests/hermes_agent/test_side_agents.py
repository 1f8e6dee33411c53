"""The agents that Hermes starts share its process and its DRIFT_GUARD_AGENT, but not its mail."""

import contextvars
import threading

import offline
import pytest
from hermes_session import MAIL, PATIENCE, Session
from scripted_model import Reply, answer, call


@pytest.fixture(autouse=True)
def one_name(own_default_store, monkeypatch):
    monkeypatch.setenv("DRIFT_GUARD_AGENT", "coder")


def test_a_subagent_leaves_its_parents_mail(start, model):
    from gateway.session_context import declare_stateless_channel

    session = start(enabled_toolsets=[offline.TOOLSET, "delegation"])
    child = model.script(call("a"), answer("child is done"), match="the child's task")
    delegate = Reply(calls=[("delegate_task", {"goal": "the child's task"})], during=session.send)
    parent = model.script(delegate, answer(), match="the parent's task")

    def run():
        declare_stateless_channel()  # As `hermes -z` does: the parent waits for its child.
        session.run("the parent's task")

    contextvars.copy_context().run(run)
    assert child.counts(MAIL) == [0, 0]
    assert parent.counts(MAIL) == parent.counts("child is done") == [0, 1]


def test_a_background_review_sees_the_history_but_takes_no_mail(start, model):
    script, session = model.script(call("a"), answer(), answer("Nothing to save.")), start()
    session.during["a"] = lambda: session.send("old mail")
    session.run()
    session.send()

    session.agent._spawn_background_review(list(session.history), review_memory=True)
    for thread in threading.enumerate():
        if thread.name == "bg-review":
            thread.join(PATIENCE)

    _, last, review = script.requests
    assert review.messages[: len(last.messages)] == last.messages
    assert (review.count("old mail"), review.count(MAIL), session.box.pending) == (1, 0, 1)


@pytest.mark.parametrize(
    "identity",
    [{"platform": "cli", "session_id": "bg_120000_abcdef"}, {"platform": "cron"}],
    ids=["background", "cron"],
)
def test_a_task_beside_the_session_leaves_its_mail(start, model, identity):
    script, session = model.script(answer()), start()
    session.send()
    Session(model.url, **identity).run()

    assert (script.counts(MAIL), session.box.pending) == ([0], 1)
