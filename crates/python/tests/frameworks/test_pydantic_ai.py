import pytest
from drift_guard import Mailbox
from drivers import run_async
from drivers.pydantic_ai import agent
from pydantic_ai import (
    ApprovalRequired,
    BinaryContent,
    DeferredToolRequests,
    ModelRetry,
    capture_run_messages,
)
from pydantic_ai.messages import ModelMessagesTypeAdapter
from scripted_model import answer, call, fail

MAIL = "use the staging db"


def sending(box, result="found"):
    def lookup(_):
        box.send(MAIL)
        if isinstance(result, Exception):
            raise result
        return result

    return lookup


@pytest.mark.parametrize(
    ("result", "role", "start"),
    [
        ({"rows": 3}, "tool", '{"rows":3}\n[drift-guard'),
        (ModelRetry("use a real key"), "tool", ""),
        (BinaryContent(b"png", media_type="image/png"), "user", "[drift-guard site=pending_user]"),
    ],
    ids=["object", "retry", "image"],
)
def test_a_result_that_is_not_text(model, result, role, start):
    box, script = Mailbox(), model.script(call("a"), answer())
    run_async(agent(model.url, sending(box, result), box).run("go"))
    [(found_role, text)] = [turn for turn in script.requests[1].turns if MAIL in turn[1]]
    assert found_role == role and text.startswith(start)


def test_resuming_from_a_failed_runs_history_does_not_repeat_mail(model):
    box, script = Mailbox(), model.script(call("a"), fail(), answer())
    coder = agent(model.url, sending(box), box)

    async def main():
        with capture_run_messages() as history, pytest.raises(Exception, match="scripted failure"):
            await coder.run("go")
        saved = ModelMessagesTypeAdapter.dump_json(history)
        await coder.run("again", message_history=ModelMessagesTypeAdapter.validate_json(saved))

    run_async(main())
    assert script.counts(MAIL) == [0, 1, 1]
    assert box.status().delivered == 1


def test_a_pause_for_approval_is_no_wake(model):
    box, _ = Mailbox(leftover="wake"), model.script(call("a"))
    lookup = sending(box, ApprovalRequired())
    coder = agent(model.url, lookup, box, output_type=[str, DeferredToolRequests])
    assert isinstance(run_async(coder.run("go")).output, DeferredToolRequests)
    assert box.pending == 1


def test_run_stream_delivers_mail_and_holds_what_it_cannot_wake_for(model):
    box = Mailbox(leftover="wake")
    script = model.script(call("a"), answer(during=lambda: box.send("late")))

    async def main():
        async with agent(model.url, sending(box), box).run_stream("go") as stream:
            return await stream.get_output()

    assert run_async(main()) == "done"
    assert script.counts(MAIL) == [0, 1]
    assert (box.status().delivered, box.pending) == (1, 1)
