"""The user's mail is wherever Hermes keeps the user's prompt."""

import pytest
from hermes_session import MAIL
from scripted_model import answer, call, fail


@pytest.fixture
def saved():
    from hermes_state import SessionDB

    return SessionDB()


def corrected(session, key="a"):
    """The user writes once before the turn, and once during a tool."""
    session.send("held", sender="ana", kind="user")
    session.during[key] = lambda: (session.send("a peer"), session.send(sender="ana", kind="user"))
    return session


def test_it_is_in_an_export(start, model, saved):
    model.script(call("a"), answer())
    session = corrected(start(session_db=saved))
    session.run()

    prompt, _, result, _ = saved.export_session(session.name)["messages"]
    assert prompt["content"].endswith("(user): held") and MAIL in result["content"]


@pytest.mark.parametrize("source", ["memory", "disk"])
@pytest.mark.parametrize("branch", [False, True])
def test_a_resumed_or_branched_session_sends_it_as_before(start, model, saved, source, branch):
    script = model.script(call("a"), answer(), answer())
    session = corrected(start(session_db=saved))
    session.run()

    later = start(session_db=saved, session_id=f"{session.name}-2" if branch else session.name)
    on_disk = saved.get_messages_as_conversation(session.name)
    later.history = session.history if source == "memory" else on_disk
    later.run("now the next task")
    _, last, resumed = script.requests
    assert resumed.turns[1 : len(last.turns)] == last.turns[1:]


def test_it_is_in_the_closing_summary_at_the_limit(start, model):
    script = model.script(call("a"), call("b"), answer("a summary"))
    assert corrected(start(max_iterations=2)).run()["final_response"].startswith("a summary")
    assert (script.counts("held"), script.counts(MAIL)) == ([1, 1, 1], [0, 1, 1])


def test_it_reaches_the_summariser_though_its_tool_result_is_emptied(start, model, saved):
    config = {
        "compression": {"protect_last_n": 4},
        "auxiliary": {"compression": {"base_url": model.url, "api_key": "unused"}},
    }
    session = corrected(start(config, session_db=saved), "b")
    session.results = {key: key * 30_000 for key in "abcdefghij"}
    model.script(*map(call, "abcdefghijk"), answer())
    session.run()

    summary = model.script(answer("a summary"))
    history, _ = session.agent._compress_context(session.history, None, force=True)
    assert summary.counts(MAIL) == [1] and MAIL not in str(history)


def test_unanswered_mail_is_in_no_history(start, model, saved):
    script, session = model.script(fail()), corrected(start(session_db=saved))
    assert session.run()["failed"]

    assert script.counts("held") == [1] and session.box.pending == 1
    assert "held" not in str([session.history, saved.get_messages(session.name)])
