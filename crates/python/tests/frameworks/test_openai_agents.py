from dataclasses import replace

from agents import RunConfig, Runner, handoff
from drift_guard import Mailbox
from drift_guard.openai_agents import DriftGuardRun
from drivers import run_async
from drivers.openai_agents import agent
from scripted_model import Reply, answer, call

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


def test_a_prompt_in_parts_is_left_as_it_is(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    prompt = {"role": "user", "content": [{"type": "input_text", "text": "go"}]}
    box.send(MAIL)
    run(box, agent(model.url, str), [prompt])
    assert [request.body["input"][0] for request in script.requests] == [prompt, prompt]
    assert script.counts(MAIL) == [1, 1]
