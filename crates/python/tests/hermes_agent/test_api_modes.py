import json

import pytest
from drift_guard import Attachment
from hermes_session import APPENDIX, MAIL
from scripted_model import PNG, Reply, answer, call


@pytest.mark.parametrize(
    ("api_mode", "name"),
    [
        ("chat_completions", "scripted"),
        ("codex_responses", "scripted"),
        ("anthropic_messages", "scripted"),
        # For Claude, Hermes moves cache marks along the last three messages.
        ("anthropic_messages", "claude-scripted"),
    ],
)
def test_mail_is_placed_once_and_stays(start, model, api_mode, name):
    script = model.script(call("a", "b"), call("c"), call("d"), answer(), answer())
    session = start(api_mode=api_mode, model=name)
    session.send("early mail")
    session.during["a"] = session.send
    session.during["c"] = lambda: session.send("stop at noon", kind="user")
    assert session.run()["final_response"] == "done"
    session.run("now the next task")

    assert session.agent.api_mode == api_mode
    assert ("cache_control" in json.dumps(script.requests[0].body)) == ("claude" in name)
    assert script.requests[1].turns[-1] == ("tool", "value of b" + APPENDIX)
    assert script.counts("early mail") == [1, 1, 1, 1, 1]
    assert script.counts(MAIL) == [0, 1, 1, 1, 1]
    assert script.counts("stop at noon") == [0, 0, 1, 1, 1]
    for earlier, later in zip(script.requests, script.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages


def test_a_200_with_no_answer_in_it_does_not_count_as_delivery(start, model):
    script = model.script(Reply(), answer())
    session = start({"agent": {"api_max_retries": 1}}, api_mode="codex_responses")
    session.send()
    assert session.run("first")["failed"]
    assert session.box.pending == 1

    session.run("second")
    assert script.counts(MAIL) == [1, 1]


def test_in_another_api_mode_mail_waits_and_the_log_says_why(start, caplog):
    from hermes_cli.middleware import run_llm_execution_middleware

    session = start()
    session.send()
    request = {"messages": [{"role": "user", "content": [{"text": "do the task"}]}]}
    context = {"session_id": session.name, "platform": "cli", "api_mode": "bedrock_converse"}

    assert run_llm_execution_middleware(request, lambda sent: sent, **context) is request
    assert session.box.pending == 1 and "bedrock_converse" in caplog.text


@pytest.mark.parametrize("api_mode", ["chat_completions", "codex_responses", "anthropic_messages"])
@pytest.mark.parametrize("kind", ["peer", "user"])
def test_a_screenshot_is_an_image_in_each_api_mode(start, model, api_mode, kind):
    script = model.script(call("a"), call("b"), answer())
    session = start({"model": {"supports_vision": True}}, api_mode=api_mode)
    session.during["a"] = lambda: session.send(kind=kind, attachments=[Attachment("a.png", PNG)])
    session.run()

    assert [[it.content for it in request.images] for request in script.requests] == [
        [],
        [PNG],
        [PNG],
    ]
    assert script.counts(MAIL) == [0, 1, 1]
