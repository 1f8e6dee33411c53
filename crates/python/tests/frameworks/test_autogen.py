from autogen_core.model_context import BufferedChatCompletionContext
from drift_guard import Mailbox
from drift_guard.autogen import DriftGuardContext
from drivers import run_async
from drivers.autogen import assistant
from scripted_model import answer, call

MAIL = "use the staging db"


def sending(box):
    return lambda key: str(box.send(MAIL, id="once").duplicate)


def test_mail_is_saved_with_the_agents_state_and_not_shown_as_a_tools_output(model):
    box, script = Mailbox(), model.script(call("a"), answer(), answer())
    first, second = (assistant(model.url, sending(box), DriftGuardContext(box)) for _ in range(2))
    assert MAIL not in str(run_async(first.run(task="go")).messages)
    run_async(second.load_state(run_async(first.save_state())))
    run_async(second.run(task="more"))
    assert script.counts(MAIL) == [0, 1, 1]


def test_with_one_tool_iteration_mail_waits_for_the_next_run(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    agent = assistant(model.url, sending(box), DriftGuardContext(box), max_tool_iterations=1)
    run_async(agent.run(task="go"))
    run_async(agent.save_state())
    assert box.pending == 1
    run_async(agent.run(task="more"))
    assert script.counts(MAIL) == [0, 1]


def test_a_bounded_context_keeps_its_bound(model):
    box, script = Mailbox(), model.script(call("a"), call("b"), answer())
    context = DriftGuardContext(box, BufferedChatCompletionContext(2))
    run_async(assistant(model.url, sending(box), context).run(task="go"))
    assert script.counts(MAIL) == [0, 1, 0]


def test_reading_the_context_between_runs_takes_no_mail(model):
    box, _ = Mailbox(), model.script(answer())
    agent = assistant(model.url, str, DriftGuardContext(box))
    run_async(agent.run(task="go"))
    box.send(MAIL)
    assert len(run_async(agent.model_context.get_messages())) == 2 and box.pending == 1
