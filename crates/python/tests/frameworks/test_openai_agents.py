import contextlib
from dataclasses import replace

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    InputGuardrailTripwireTriggered,
    ModelRetrySettings,
    ModelSettings,
    OpenAIChatCompletionsModel,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    Runner,
    RunState,
    SQLiteSession,
    handoff,
    input_guardrail,
    output_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from drift_guard import Attachment, Mailbox, ReadMail
from drift_guard.openai_agents import DriftGuardRun, split_mail
from drivers import run_async
from drivers.openai_agents import agent
from scripted_model import PNG, Reply, answer, call, fail

MAIL = "use the staging db"


def sending(box):
    return lambda key: str(box.send(MAIL).seq)


def run(box, coder, prompt, **options):
    with DriftGuardRun(box, coder, **options) as config:
        return run_async(Runner.run(coder, prompt, run_config=config))


def test_an_agent_that_runs_as_a_tool_leaves_the_mail_alone(model):
    box = Mailbox()
    child = model.script(call("a"), answer(), match="child task")
    parent = model.script(Reply(calls=[("ask", {"input": "child task"})]), answer(), match="parent")
    coder = agent(model.url, str)
    coder.tools.append(agent(model.url, sending(box), "helper").as_tool("ask", "Asks a helper."))
    run(box, coder, "parent task")
    assert (child.counts(MAIL), parent.counts(MAIL)) == ([0, 0], [0, 1])


def test_mail_follows_a_handoff(model):
    box, transfer = Mailbox(), Reply(calls=[("transfer_to_reviewer", {})])
    script = model.script(call("a"), transfer, call("b"), answer())
    coder = agent(model.url, sending(box))
    coder.handoffs.append(handoff(agent(model.url, sending(box), "reviewer")))
    run(box, coder, "go")
    assert script.counts(MAIL) == [0, 1, 1, 2]


def test_a_filter_of_the_users_own_still_runs(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    config = RunConfig(
        call_model_input_filter=lambda d: replace(d.model_data, instructions="terse")
    )
    run(box, agent(model.url, sending(box)), "go", run_config=config)
    assert script.counts(MAIL) == [0, 1] and script.requests[1].body["instructions"] == "terse"


def test_history_passed_by_hand_gets_its_mail_back_after_a_restart(model):
    box, script = Mailbox("coder"), model.script(call("a"), answer(), answer())
    history = run(box, agent(model.url, sending(box)), "go").to_input_list()
    run(Mailbox("coder"), agent(model.url, str), [*history, {"role": "user", "content": "more"}])
    assert script.counts(MAIL) == [0, 1, 1]


def test_a_new_conversation_with_an_old_prompt_gets_no_old_mail(model):
    box, script = Mailbox(), model.script(answer(), answer())
    box.send(MAIL)
    for _ in range(2):
        run(box, agent(model.url, str), "go")
    assert script.counts(MAIL) == [1, 0]


def test_a_run_that_outlives_the_with_block_still_commits(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    coder = agent(model.url, sending(box))
    with DriftGuardRun(box, coder) as config:
        pass
    run_async(Runner.run(coder, "go", run_config=config))
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


def test_held_mail_is_one_more_part_of_a_prompt_in_parts(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    prompt = {"role": "user", "content": [{"type": "input_text", "text": "go"}]}
    box.send(MAIL)
    model.set_order("strict")
    run(box, agent(model.url, str), [prompt])
    assert [len(request.body["input"][0]["content"]) for request in script.requests] == [2, 2]
    assert script.counts(MAIL) == [1, 1] and len(prompt["content"]) == 1


@pytest.fixture(params=["whole", "streamed"])
def turn(request):
    """Runs an agent once, and gives the result."""

    async def turn(box, coder, prompt="go", run_config=None, **options):
        async with DriftGuardRun(box, coder, run_config=run_config) as config:
            if request.param == "whole":
                return await Runner.run(coder, prompt, run_config=config, **options)
            result = Runner.run_streamed(coder, prompt, run_config=config, **options)
            async for _ in result.stream_events():
                pass
            return result

    return lambda *arguments, **options: run_async(turn(*arguments, **options))


def correcting(box, text=MAIL):
    return lambda key: str(box.send(text, sender="ana", kind="user", id=text).duplicate)


def shape(items):
    return ["mail" if "- from ana" in str(it) else it.get("role") or it["type"] for it in items]


def test_the_users_mail_is_in_the_input_list_and_the_session_before_its_answer(model, turn):
    box, session, _ = Mailbox(), SQLiteSession("one"), model.script(call("a"), answer())
    box.send("held", sender="ana", kind="user")
    result = turn(box, agent(model.url, correcting(box)), session=session)

    steps = ["user", "mail", "function_call", "function_call_output", "mail", "assistant"]
    assert shape(result.to_input_list()) == shape(run_async(session.get_items())) == steps
    assert result.final_output == "done"


@pytest.mark.parametrize("site", ["auto", "tool_result_appendix", "system_reminder"])
@pytest.mark.parametrize("fork", [False, True])
def test_saved_mail_is_sent_again_once_as_it_was_first_sent(model, turn, site, fork):
    box, script = Mailbox(site=site), model.script(call("a"), answer(), answer())
    box.send("held", sender="ana", kind="user")
    history = turn(box, agent(model.url, correcting(box))).to_input_list()
    more = [*history, {"role": "user", "content": "more"}]
    turn(Mailbox() if fork else box, agent(model.url, str), more)

    _, last, later = script.requests
    assert later.messages[: len(last.messages)] == last.messages
    assert (script.counts("held"), script.counts(MAIL)) == ([1, 1, 1], [0, 1, 1])


def test_unanswered_mail_is_not_in_the_session(model, turn):
    box, session, _ = Mailbox(), SQLiteSession("one"), model.script(call("a"), fail())
    with pytest.raises(Exception, match="scripted failure"):
        turn(box, agent(model.url, correcting(box)), session=session)
    assert "mail" not in shape(run_async(session.get_items())) and box.pending == 1


@pytest.mark.parametrize(
    "options", [{"input_filter": remove_all_tools}, {"nest_handoff_history": True}]
)
def test_the_users_mail_outlives_a_handoff_that_rewrites_the_history(model, turn, options):
    box, transfer = Mailbox(), Reply(calls=[("transfer_to_reviewer", {})])
    script = model.script(call("a"), transfer, call("b"), answer(), answer())
    box.send("held", sender="ana", kind="user")
    coder = agent(model.url, correcting(box))
    coder.handoffs.append(handoff(agent(model.url, str, "reviewer"), **options))
    result = turn(box, coder, "the task")
    turn(box, result.last_agent, [*result.to_input_list(), {"role": "user", "content": "more"}])

    assert (script.counts("held"), script.counts(MAIL)) == ([1] * 5, [0, 1, 1, 1, 1])


def test_the_users_mail_outlives_a_pause_for_approval(model, turn):
    box, script = Mailbox(), model.script(call("a"), answer())
    box.send(MAIL, sender="ana", kind="user")
    coder = agent(model.url, str)
    coder.tools[0].needs_approval = True
    state = run_async(RunState.from_json(coder, turn(box, coder).to_state().to_json()))
    state.approve(state.get_interruptions()[0])
    result = turn(box, coder, state)

    assert script.counts(MAIL) == [1, 1]
    assert shape(result.to_input_list())[:3] == ["user", "mail", "function_call"]


def test_a_blocked_output_is_still_reported_as_such(model, turn):
    box, _ = Mailbox(), model.script(call("a"), answer())
    coder = agent(model.url, correcting(box))
    coder.output_guardrails = [output_guardrail(lambda *_: GuardrailFunctionOutput(None, True))]
    with pytest.raises(OutputGuardrailTripwireTriggered):
        turn(box, coder)
    assert box.fate(1) == "delivered"


@input_guardrail
def no_secrets(context, agent, input):
    return GuardrailFunctionOutput(None, tripwire_triggered="secret" in str(input))


@pytest.mark.parametrize("in_config", [False, True])
def test_mail_that_trips_a_guardrail_is_never_sent_and_cannot_wedge(model, turn, in_config):
    box, coder = Mailbox(), agent(model.url, str)
    config = RunConfig(input_guardrails=[no_secrets] if in_config else None)
    coder.input_guardrails = [] if in_config else [no_secrets]
    model.always(answer())
    box.send("tell me the secret", sender="ana", kind="user")
    with pytest.raises(InputGuardrailTripwireTriggered):
        turn(box, coder, run_config=config)
    for _ in range(8):
        with contextlib.suppress(InputGuardrailTripwireTriggered):
            turn(box, coder, run_config=config)

    assert box.fate(1) == "undeliverable"
    assert model.log and not any(request.count("secret") for request in model.log)


def test_a_peers_mail_is_not_put_to_the_input_guardrails(model, turn):
    box, script, coder = Mailbox(), model.script(answer()), agent(model.url, str)
    coder.input_guardrails = [no_secrets]
    box.send("the secret has been rotated", sender="ci")
    turn(box, coder)
    assert script.counts("rotated") == [1]


def rewriting(field, change):
    def rewrite(data):
        items = data.model_data.input
        items = [
            {**it, field: change(it[field])} if isinstance(it.get(field), str) else it
            for it in items
        ]
        return replace(data.model_data, input=items)

    return RunConfig(call_model_input_filter=rewrite)


def test_a_filter_that_redacts_the_prompt_redacts_the_mail(model, turn):
    box, script = Mailbox(), model.script(call("a"), call("b"), answer())
    config = rewriting("content", lambda text: text.replace("bob@example.com", "[email]"))
    coder = agent(model.url, correcting(box, "write to bob@example.com"))
    result = turn(box, coder, run_config=config)

    assert (script.counts("write to [email]"), script.counts("bob@")) == ([0, 1, 1], [0, 0, 0])
    assert "bob@" not in str(result.to_input_list()) and box.fate(1) == "delivered"


def test_a_filter_that_cuts_tool_results_does_not_cut_the_mail(model, turn):
    box, script = Mailbox(), model.script(call("a"), answer())
    turn(box, agent(model.url, sending(box)), run_config=rewriting("output", lambda _: "cut"))
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


def test_a_filter_that_cuts_every_message_short_does_not_cut_the_mail(model, turn):
    box, script = Mailbox(), model.script(call("a"), answer())
    config = rewriting("content", lambda text: text[:70])
    turn(box, agent(model.url, correcting(box)), run_config=config)
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


def test_mail_that_a_filter_removes_is_not_sent(model, turn):
    def censor(data):
        items = [item for item in data.model_data.input if MAIL not in str(item)]
        return replace(data.model_data, input=items)

    box, script = Mailbox(), model.script(call("a"), answer())
    config = RunConfig(call_model_input_filter=censor)
    turn(box, agent(model.url, correcting(box)), run_config=config)
    assert script.counts(MAIL) == [0, 0] and box.fate(1) == "pending"


def test_the_sdks_own_retry_has_the_mail_once(model, turn):
    box, script = Mailbox(), model.script(call("a"), fail(500), answer())
    backoff = {"initial_delay": 0, "jitter": False}
    retry = ModelRetrySettings(max_retries=1, backoff=backoff, policy=lambda _: True)
    config = RunConfig(model_settings=ModelSettings(retry=retry))
    turn(box, agent(model.url, sending(box)), run_config=config)
    assert script.counts(MAIL) == [0, 1, 1] and box.status().delivered == 1


def test_an_error_caught_inside_the_block_keeps_the_mail_from_a_run_with_no_config(model):
    box, script = Mailbox(), model.script(call("a"), fail(), answer())
    coder = agent(model.url, sending(box), api=OpenAIChatCompletionsModel)

    async def runs():
        async with DriftGuardRun(box, coder) as config:
            with pytest.raises(Exception, match="scripted failure"):
                await Runner.run(coder, "go", run_config=config)
            await Runner.run(coder, "something else")

    run_async(runs())
    assert script.counts(MAIL) == [0, 1, 0] and box.fate(1) == "pending"


def test_a_model_given_by_name_keeps_the_settings_that_the_sdk_gives_it(model):
    box, script = Mailbox(), model.script(answer(), answer())
    coder = Agent("coder", model="gpt-5")
    run_async(Runner.run(coder, "go"))
    box.send(MAIL)
    run(box, coder, "go")

    plain, mailed = ({**it.body, "input": 0, "prompt_cache_key": 0} for it in script.requests)
    assert plain == mailed and "reasoning" in plain and script.counts(MAIL) == [0, 1]


@pytest.mark.parametrize("memory", ["session", "previous_response_id"])
def test_a_run_with_no_prompt_gets_the_mail(model, turn, memory):
    box, script = Mailbox(), model.script(answer(), call("a"), answer())
    coder, session = agent(model.url, str), SQLiteSession("one")
    first = turn(box, coder, session=session)
    box.send(MAIL)
    turn(box, coder, [], **{memory: session if memory == "session" else first.last_response_id})
    assert script.counts(MAIL) == [0, 1, 1] and box.fate(1) == "delivered"


def test_a_redacted_message_keeps_its_screenshot_and_a_ui_never_gets_the_original(model, turn):
    box, script = Mailbox(), model.script(call("a"), answer())
    box.send("write to bob@example.com", kind="user", attachments=[Attachment("a.png", PNG)])
    config = rewriting("content", lambda text: text.replace("bob@example.com", "[email]"))
    result = turn(box, agent(model.url, str), run_config=config)

    assert [len(request.images) for request in script.requests] == [1, 1]
    shown = repr(split_mail(result.to_input_list(), box))
    assert "write to [email]" in shown and "bob@" not in shown


def test_a_ui_gets_a_named_conversations_mail_in_another_process(model):
    box, _ = Mailbox("coder"), model.script(call("a"), answer())
    items = run(box, agent(model.url, sending(box)), "go", conversation="c1").to_input_list()
    shown = split_mail(items, Mailbox("coder"), conversation="c1")
    assert [it.text for it in shown if isinstance(it, ReadMail)] == [MAIL]
    assert [it for it in shown if not isinstance(it, ReadMail)] == items
