from contextlib import suppress
from dataclasses import replace

import pytest
from drift_guard import Attachment, Mailbox, ReadMail
from drift_guard.pydantic_ai import DriftGuardCapability, split_mail
from drivers import run_async
from drivers.pydantic_ai import agent
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryContent,
    DeferredToolRequests,
    ModelRetry,
    capture_run_messages,
)
from pydantic_ai.capabilities import Hooks, ProcessHistory
from pydantic_ai.exceptions import ContentFilterError, ModelHTTPError
from pydantic_ai.messages import (
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel
from scripted_model import PNG, Reply, answer, call, fail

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
        (BinaryContent(PNG, media_type="image/png"), "user", "[drift-guard site=pending_user]"),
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


SECRET = "write to bob@example.com"
either_order = pytest.mark.parametrize("ours_first", [True, False], ids=["ours_first", "ours_last"])


def run_with(other, ours_first, model, box, prompt="go", **options):
    capabilities = [DriftGuardCapability(box), other][:: 1 if ours_first else -1]
    coder = agent(model.url, lambda _: "found", None)
    return run_async(coder.run(prompt, capabilities=capabilities, **options))


def rewriting(hook, edit):
    """A capability that edits every text, in the history or in one request."""

    def edit_part(part):
        has_text = isinstance(part, UserPromptPart | ToolReturnPart)
        return replace(part, content=edit(part.content)) if has_text else part

    def edited(messages):
        return [replace(m, parts=[edit_part(part) for part in m.parts]) for m in messages]

    def edit_request(ctx, request_context):
        return replace(request_context, messages=edited(request_context.messages))

    return ProcessHistory(edited) if hook == "history" else Hooks(**{hook: edit_request})


every_hook = pytest.mark.parametrize(
    "hook", ["history", "before_model_request", "prepare_model_request"]
)


@either_order
@every_hook
def test_mail_is_redacted_like_the_prompt(hook, ours_first, model):
    box = Mailbox(leftover="wake")

    def send(number, kind="user"):
        return lambda: box.send(f"{SECRET} about {number}", kind=kind)

    send(0)()
    script = model.script(call("a", during=send(1, "peer")), answer(during=send(2)), answer())
    guard = rewriting(hook, lambda text: text.replace("bob@example.com", "someone"))
    history = run_with(guard, ours_first, model, box).all_messages_json().decode()

    assert script.counts("write to someone") == [1, 2, 3]
    assert script.counts("bob@") == script.counts("[mail ") == [0, 0, 0]
    assert history.count("write to") == 3 and ("bob@" in history) == (hook != "history")
    assert "[mail " not in history and box.status().delivered == 3


@either_order
@every_hook
@pytest.mark.parametrize("length", [3, 90], ids=["before_the_mail", "inside_it"])
def test_mail_that_is_clipped_goes_in_again(hook, length, ours_first, model):
    box = Mailbox()
    script = model.script(call("a", during=lambda: box.send(MAIL, sender="pm")), answer())
    clip = rewriting(hook, lambda text: text if len(text) <= length else text[:length] + "...")
    result = run_with(clip, ours_first, model, box)

    role, text = script.requests[1].turns[-1]
    assert role == "tool" and text.endswith(MAIL) and text.count("[drift-guard") == 1
    assert result.all_messages()[2].parts[0].content.endswith(MAIL)
    assert box.status().delivered == 1


def test_a_guard_on_the_input_sees_the_users_mail_at_any_site(model):
    box, seen = Mailbox(site="tool_result_appendix"), []
    script = model.script(call("a", during=lambda: box.send(MAIL, kind="user")), answer())

    def guard(messages):
        seen.extend(p.content for p in messages[-1].parts if isinstance(p, UserPromptPart))
        return messages

    run_with(ProcessHistory(guard), False, model, box)
    role, text = script.requests[1].turns[-1]
    assert MAIL in seen[-1] and role == "tool" and MAIL in text


@either_order
def test_mail_that_a_guard_blocks_does_not_wedge_the_agent(ours_first, model):
    box = Mailbox()
    model.always(answer())
    blocked, innocent = box.send(SECRET, kind="user").seq, box.send(MAIL).seq

    def guard(messages):
        if "bob@" in repr(messages):
            raise PermissionError("an address")
        return messages

    for _ in range(9):
        with suppress(PermissionError):
            run_with(ProcessHistory(guard), ours_first, model, box)

    assert (box.fate(blocked), box.fate(innocent)) == ("undeliverable", "delivered")
    assert not any(request.count("bob@") for request in model.log)


@pytest.mark.parametrize("site", ["auto", "tool_result_appendix"])
def test_mail_joins_the_feedback_of_an_output_retry(site, model):
    box = Mailbox(site=site)
    model.set_order("strict")
    script = model.script(answer("wrong", during=lambda: box.send(MAIL)), call("a"), answer())
    coder = agent(model.url, lambda _: "found", box)

    @coder.output_validator
    def check(output: str) -> str:
        if output == "wrong":
            raise ModelRetry("try again")
        return output

    assert run_async(coder.run("go")).output == "done"
    assert script.counts(MAIL) == [0, 1, 1]


@pytest.mark.parametrize(("site", "counts"), [("auto", [0, 1]), ("tool_result_appendix", [0])])
def test_a_wake_follows_an_output_tool_unless_the_server_is_strict(site, counts, model):
    box = Mailbox(leftover="wake", site=site)
    model.set_order("results_first" if site == "auto" else "strict")
    first = call("a", tool="final_result", during=lambda: box.send(MAIL))
    script = model.script(first, call("b", tool="final_result"))

    def finish(key: str):
        return key

    run_async(agent(model.url, None, box, output_type=finish).run("go"))
    assert script.counts(MAIL) == counts and box.pending == 1 - sum(counts)


def test_a_failed_runs_history_has_no_mail_and_its_result_as_it_was(model):
    box, _ = Mailbox(), model.script(call("a"), fail())
    coder = agent(model.url, sending(box, {"rows": 3}), box)

    async def main():
        with capture_run_messages() as history, pytest.raises(Exception, match="scripted failure"):
            await coder.run("go")
        return history

    history = run_async(main())
    assert [part.content for part in history[-1].parts] == [{"rows": 3}] and box.pending == 1


@pytest.mark.parametrize("has_history", [True, False])
@pytest.mark.parametrize("instructions", [None, "Be brief."])
def test_a_run_with_no_prompt_gets_the_mail(has_history, instructions, model):
    box, script = Mailbox(), model.script(answer(), answer())
    coder = agent(model.url, None, box, instructions=instructions)
    history = run_async(coder.run("go")).all_messages()
    box.send(MAIL)
    run_async(coder.run(message_history=history if has_history else None))
    assert script.counts(MAIL) == [0, 1] and box.status().delivered == 1


def test_a_reader_who_stops_a_stream_early_has_the_mail_in_the_history(model):
    box, _ = Mailbox(), model.script(answer())
    box.send(MAIL, sender="pm")

    async def main():
        async with agent(model.url, None, box).run_stream("go") as stream:
            await stream.cancel()
        return stream.all_messages()

    [prompt] = run_async(main())[0].parts
    assert prompt.content == f"go\n[drift-guard site=pending_user]\n- from pm: {MAIL}"
    assert box.status().delivered == 1


@pytest.mark.parametrize("version", ["0.1", "now"])
def test_a_history_that_was_saved_during_a_request_holds_the_mail_once(version, model):
    box, saved = Mailbox(), []
    box.send(MAIL, sender="pm")
    script = model.script(*([fail()] if version == "now" else []), answer())

    def save(messages):
        saved[:] = ModelMessagesTypeAdapter.validate_json(
            ModelMessagesTypeAdapter.dump_json(messages)
        )
        return messages

    if version == "now":
        with pytest.raises(Exception, match="scripted failure"):
            run_with(ProcessHistory(save), True, model, box)
    else:
        batch = box.take(tool_result=False)
        batch.release()
        parts = [UserPromptPart("go"), UserPromptPart(batch.text)]
        saved.append(ModelRequest(parts, metadata={"drift_guard_receipt": batch.receipt}))
    before = repr(saved)
    run_async(agent(model.url, None, box).run(message_history=saved))

    [(_, text)] = script.requests[-1].turns
    assert text.startswith("go\n[drift-guard") and text.count(MAIL) == 1
    assert repr(saved) == before and box.status().delivered == 1


def test_a_refusal_that_arrives_as_an_empty_response_is_no_answer():
    box = Mailbox()
    box.send(MAIL)
    refusing = FunctionModel(lambda *_: ModelResponse([], finish_reason="content_filter"))
    with pytest.raises(ContentFilterError):
        run_async(Agent(refusing, capabilities=[DriftGuardCapability(box)]).run("go"))
    assert box.pending == 1


def test_a_summarisers_outage_never_costs_a_message(model):
    box = Mailbox()
    model.always(answer())
    box.send(MAIL)

    def summarise(messages):
        if MAIL in repr(messages):
            raise ModelHTTPError(503, "summariser")
        return messages

    for _ in range(9):
        with pytest.raises(ModelHTTPError):
            run_with(ProcessHistory(summarise), True, model, box)
    assert box.pending == 1


def test_mail_that_is_cut_after_its_redaction_goes_in_again_as_it_was_sent(model):
    box, script = Mailbox(), model.script(answer())
    box.send(SECRET)
    both = rewriting("history", lambda text: text.replace("bob@", "")[:2])
    run_with(both, True, model, box)
    assert script.counts(SECRET) == [1]


def test_a_deferred_capability_delivers_all_the_same(model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL)
    deferred = DriftGuardCapability(box, id="mail", defer_loading=True)
    run_async(agent(model.url, str, None).run("go", capabilities=[deferred]))
    assert (script.counts(MAIL), box.fate(1)) == ([1], "delivered")


WORDS = " ".join(["word"] * 20)


@pytest.mark.parametrize(
    ("kind", "in_place_of_words", "goes_in_again"),
    [
        ("user", "...", True),
        ("user", "[99 characters truncated]", True),
        ("user", "[hidden]", False),
        ("peer", "[hidden]", True),
        ("peer", "", True),
        ("peer", "[REDACTED]", False),
    ],
)
def test_a_cut_in_the_middle_is_told_from_a_redaction_by_what_it_leaves(
    kind, in_place_of_words, goes_in_again, model
):
    box, script = Mailbox(), model.script(answer())
    box.send(f"start {WORDS} end", kind=kind)
    edit = rewriting("history", lambda text: text.replace(WORDS, in_place_of_words))
    run_with(edit, True, model, box)
    assert (script.counts("start"), script.counts(WORDS)) == ([1], [goes_in_again])


def test_a_subagent_with_the_same_mailbox_leaves_the_mail_to_its_parent(model):
    box, script = Mailbox(), model.script(call("a"), answer("from the subagent"), answer())
    subagent = agent(model.url, str, box)
    parent = Agent(subagent.model, capabilities=[DriftGuardCapability(box)])

    @parent.tool_plain
    async def lookup(key: str) -> str:
        box.send(MAIL)
        return (await subagent.run("help")).output

    run_async(parent.run("go"))
    assert script.counts(MAIL) == [0, 0, 1]


def test_a_block_that_lost_a_whole_message_goes_in_again(model):
    box, script = Mailbox(), model.script(answer())
    for word in ("first", "second", "third"):
        box.send(word, kind="user")
    edit = rewriting("history", lambda text: text.replace("- from user (user): second\n", ""))
    run_with(edit, True, model, box)
    assert script.counts("second") == script.counts("third") == [1]


def test_runs_that_are_started_only_for_mail_get_past_a_refused_message(model):
    box = Mailbox()
    model.always(answer())
    model.refuse("POISON")
    coder = agent(model.url, str, box)
    history = run_async(coder.run("go")).all_messages()
    refused, innocent = box.send("POISON").seq, box.send(MAIL).seq
    for _ in range(8):
        with suppress(ModelHTTPError):
            history = run_async(coder.run(None, message_history=history)).all_messages()
    assert (box.fate(refused), box.fate(innocent)) == ("undeliverable", "delivered")


def test_a_mask_with_an_ellipsis_is_a_redaction(model):
    box, script = Mailbox(), model.script(answer())
    box.send(f"the key is sk-{'a' * 400}")
    run_with(rewriting("history", lambda text: text.replace("a" * 396, "...")), True, model, box)
    assert script.requests[0].turns[-1][1].endswith("the key is sk-...aaaa")


@pytest.mark.parametrize("stops_early", [False, True])
def test_a_caller_who_steps_through_the_run_loses_no_wake(stops_early, model):
    box = Mailbox(leftover="wake")
    script = model.script(answer(during=lambda: box.send(MAIL)), answer())

    async def main():
        async with agent(model.url, None, box).iter("go") as run:
            async for node in run:
                if Agent.is_model_request_node(node):
                    if stops_early and script.requests:
                        break
                    async with node.stream(run.ctx) as stream:
                        await stream.get_output()

    run_async(main())
    assert script.counts(MAIL) == ([0] if stops_early else [0, 1])
    assert (box.pending, box.status().delivered) == ((1, 0) if stops_early else (0, 1))


def test_a_ui_still_gets_the_mail_of_two_requests_that_were_merged(model):
    final = Reply(calls=[("final_result", {"response": 3})])
    box, script, history = Mailbox(), model.script(final, final, final), None
    coder = agent(model.url, str, box, output_type=int)
    for text in ("first", "second", "third"):
        box.send(text, kind="user", attachments=[Attachment("a.png", PNG)])
        history = run_async(coder.run("go", message_history=history)).all_messages()

    items = split_mail(history)
    assert [it.text for it in items if isinstance(it, ReadMail)] == ["first", "second", "third"]
    assert "drift-guard" not in repr(items)
    assert [len(request.images) for request in script.requests] == [1, 2, 3]


def test_a_failed_request_takes_out_only_its_own_screenshot(model):
    final = Reply(calls=[("final_result", {"response": 3})])
    box, script = Mailbox(), model.script(call("a"), fail(), final)
    shot = [Attachment("a.png", PNG)]
    coder = agent(model.url, lambda _: box.send(MAIL, attachments=shot).seq, box, output_type=int)
    box.send("first", attachments=shot)

    async def main():
        with capture_run_messages() as history, pytest.raises(ModelHTTPError):
            await coder.run("go")
        await coder.run("again", message_history=history)

    run_async(main())
    assert [len(request.images) for request in script.requests] == [1, 2, 2]
