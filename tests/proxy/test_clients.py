"""One conversation in each client that calls tools, judged by what the model was sent."""

import pytest
from clients import FULL, SUMMARY, ClaudeCode, ClaudeCodeWithHints, Codex, Gemini, QwenCode
from scripted_model import Reply, fail, text_of, times

CLIENTS = [QwenCode, ClaudeCode, ClaudeCodeWithHints, Codex, Gemini]


@pytest.mark.parametrize("kind", CLIENTS, ids=lambda kind: kind.name)
def test_mail_reaches_the_main_conversation_once_and_stays(kind, home, model, proxy):
    proxy.start()
    client = kind(home, url=proxy.url("coder"))

    def work(key, mail=None, **more):
        during = mail and (lambda: home.send("coder", mail))
        return Reply(calls=[client.work(key)], during=during, **more)

    def subagent(request):
        if not any(role == "tool" for role, _ in request.turns):
            return work("sub", "mail in subagent")
        return client.report()

    def after_subagent(_):
        client.wait_for_subagent()
        return work("2")

    model.aside(client.is_housekeeping)
    model.aside(client.is_subagents, subagent)
    model.aside(client.is_summary, Reply(SUMMARY, input_tokens=client.summary_tokens))

    home.send("coder", "mail at start")
    script = model.script(
        work("1", "mail at step"),
        fail(500),
        [client.delegate()],
        after_subagent,
        "done",
        work("3"),
        work("4", "mail at summary", input_tokens=FULL),
        work("5"),
        "done again",
    )
    client.prompt("do the task")
    assert len(script.requests) == 5
    proxy.start()
    home.send("coder", "mail at rest")
    client.prompt("do more", resume=True)
    assert len(script.requests) == 9 and model.problems == []

    *before, _, compacted = script.requests
    with_prompt = int(client.declares)
    assert times("mail at start", before) == [with_prompt, 1, 1, 1, 1, 1, 1]
    assert times("mail at step", before) == [0, 1, 1, 1, 1, 1, 1]
    assert times("mail in subagent", before[:3] + before[4:]) == [0, 0, 0, 1, 1, 1]
    assert times("mail at rest", before) == [0, 0, 0, 0, 0, with_prompt, 1]
    assert not any(times("may be a repeat", model.log))

    subagents = [it for it in model.log if client.is_subagents(it)]
    assert times("- from ci", subagents) == [0, 0]
    summaries = [it for it in model.log if client.is_summary(it)]
    assert set(times("mail at step", summaries)) == {1}
    assert set(times("mail at summary", summaries)) == {0}
    assert text_of(compacted).count("mail at summary") == 1
    status = home.status()["coder"]
    assert (status["pending"], status["in_flight"]) == (0, 0)
