import json

import pytest
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import MultiModalMessage
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.memory import ListMemory, MemoryContent
from autogen_core.model_context import (
    BufferedChatCompletionContext,
    UnboundedChatCompletionContext,
)
from autogen_core.models import AssistantMessage, FunctionExecutionResultMessage, UserMessage
from autogen_ext.models.cache import ChatCompletionCache
from drift_guard import Attachment, Mailbox
from drift_guard.autogen import DriftGuardContext
from drivers import run_async
from drivers.autogen import assistant, client
from scripted_model import PNG, answer, call, fail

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


def test_reading_the_context_after_a_tool_takes_no_mail(model):
    box, _ = Mailbox(), model.script(call("a"))
    agent = assistant(model.url, sending(box), DriftGuardContext(box), max_tool_iterations=1)
    run_async(agent.run(task="go"))
    assert len(run_async(agent.model_context.get_messages())) == 3 and box.pending == 1


def test_unanswered_mail_is_in_no_saved_state(model):
    box, states = Mailbox(), []
    agent = assistant(model.url, sending(box), DriftGuardContext(box))
    script = model.script(call("a"), fail(during=lambda: states.append(save())))

    def save():
        return run_async(agent.save_state())

    with pytest.raises(Exception, match="scripted failure"):
        run_async(agent.run(task="go"))
    assert script.counts(MAIL) == [0, 1] and box.pending == 1
    assert states == [save()] and MAIL not in str(states)


def test_mail_is_read_even_if_the_bound_drops_its_tool_result(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    context = DriftGuardContext(box, BufferedChatCompletionContext(1))
    run_async(assistant(model.url, sending(box), context).run(task="go"))
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


class Rewriting(UnboundedChatCompletionContext):
    def __init__(self, prompts, results):
        super().__init__()
        self.prompts, self.results = prompts, results

    async def get_messages(self):
        messages = [message.model_copy(deep=True) for message in await super().get_messages()]
        for message in messages:
            if isinstance(message, UserMessage):
                message.content = self.prompts(message.content)
            elif isinstance(message, FunctionExecutionResultMessage):
                message.content[-1].content = self.results(message.content[-1].content)
        return messages


def test_a_context_that_cuts_tool_results_does_not_cut_the_mail(model):
    box, script = Mailbox(), model.script(call("a"), answer())
    context = DriftGuardContext(box, Rewriting(str, lambda text: text[:60]))
    run_async(assistant(model.url, sending(box), context).run(task="go"))
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


@pytest.mark.parametrize("kind", ["user", "peer"])
def test_a_context_that_redacts_the_prompt_redacts_the_mail(model, kind):
    def redact(text):
        return text.replace("bob@example.com", "[email]")

    box, script = Mailbox(), model.script(call("a"), answer())
    context = DriftGuardContext(box, Rewriting(redact, redact))
    agent = assistant(model.url, lambda _: box.send("ask bob@example.com", kind=kind).seq, context)
    run_async(agent.run(task="go"))
    assert (script.counts("ask [email]"), script.counts("bob@")) == ([0, 1], [0, 0])
    assert box.fate(1) == "delivered"


def without_secret(message):
    if not isinstance(message, UserMessage):
        return message
    return message.model_copy(update={"content": message.content.replace("SECRET", "[x]")})


class RedactsOnReading(UnboundedChatCompletionContext):
    async def get_messages(self):
        return [without_secret(message) for message in await super().get_messages()]


class RedactsOnWriting(UnboundedChatCompletionContext):
    async def add_message(self, message):
        await super().add_message(without_secret(message))


@pytest.mark.parametrize("site", ["auto", "tool_result_appendix"])
@pytest.mark.parametrize("redacting", [RedactsOnReading, RedactsOnWriting])
def test_a_context_that_redacts_only_the_users_messages_redacts_their_mail(model, redacting, site):
    box, script = Mailbox(site=site), model.script(call("a"), answer())
    box.send("held SECRET", kind="user")
    context = DriftGuardContext(box, redacting())
    agent = assistant(model.url, lambda _: box.send("new SECRET", kind="user").seq, context)
    run_async(agent.run(task="go"))
    assert (script.counts("held [x]"), script.counts("new [x]")) == ([1, 1], [0, 1])
    assert (script.counts("SECRET"), box.status().delivered) == ([0, 0], 2)


@pytest.mark.parametrize("task", ["go", MultiModalMessage(content=["go", "on"], source="user")])
def test_held_mail_joins_the_prompt_ahead_of_what_a_memory_adds(model, task):
    box, script, memory = Mailbox(), model.script(answer()), ListMemory()
    run_async(memory.add(MemoryContent(content="a fact", mime_type="text/plain")))
    box.send(MAIL)
    context = DriftGuardContext(box)
    agent = AssistantAgent("coder", client(model.url), model_context=context, memory=[memory])
    run_async(agent.run(task=task))
    assert [role for role, _ in script.requests[0].turns] == ["system", "user", "system"]
    assert script.counts(MAIL) == [1]


def test_a_client_that_calls_another_gets_the_mail_once(model):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL)
    cached = ChatCompletionCache(client(model.url))
    run_async(AssistantAgent("coder", cached, model_context=DriftGuardContext(box)).run(task="go"))
    assert script.counts(MAIL) == [1] and box.fate(1) == "delivered"


def test_a_teammate_on_the_same_client_gets_no_mail(model):
    box, script, shared = Mailbox(), model.script(*[answer()] * 3), client(model.url)
    box.send(MAIL)
    coder = AssistantAgent("coder", shared, model_context=DriftGuardContext(box))
    team = RoundRobinGroupChat([AssistantAgent("planner", shared), coder], max_turns=3)
    run_async(team.run(task="go"))
    assert script.counts(MAIL) == [0, 1, 0]


def test_a_reader_with_no_autogen_client_gets_mail_until_it_adds_an_answer():
    box = Mailbox()
    context = DriftGuardContext(box)
    box.send(MAIL)

    async def ask(prompt):
        await context.add_message(UserMessage(content=prompt, source="user"))
        return [message.content.count(MAIL) for message in await context.get_messages()]

    assert run_async(ask("first")) == [1]
    assert run_async(ask("again")) == [0, 1] and box.fate(1) == "in_flight"
    run_async(context.add_message(AssistantMessage(content="done", source="coder")))
    assert box.fate(1) == "delivered" and run_async(ask("more")) == [0, 1, 0, 0]


def test_a_run_with_no_task_gets_the_mail(model):
    box, script = Mailbox(), model.script(answer(), answer())
    agent = assistant(model.url, str, DriftGuardContext(box))
    run_async(agent.run(task="go"))
    box.send(MAIL)
    run_async(agent.run())
    assert script.counts(MAIL) == [0, 1] and box.fate(1) == "delivered"


def test_a_screenshot_is_saved_with_the_agents_state(model):
    box, script = Mailbox(), model.script(answer(), answer())
    first, second = (assistant(model.url, str, DriftGuardContext(box), vision=True) for _ in "ab")
    box.send(MAIL, attachments=[Attachment("a.png", PNG)])
    run_async(first.run(task="go"))
    run_async(second.load_state(json.loads(json.dumps(run_async(first.save_state())))))
    run_async(second.run(task="more"))
    assert [len(request.images) for request in script.requests] == [1, 1]


def test_a_damaged_image_is_left_as_a_file(model, caplog):
    box, script = Mailbox(), model.script(answer())
    box.send(MAIL, attachments=[Attachment("a.png", PNG[:45])])
    run_async(assistant(model.url, str, DriftGuardContext(box), vision=True).run(task="go"))
    assert (script.counts("use the show tool"), script.requests[0].images) == ([1], [])
    assert box.fate(1) == "delivered" and "unreadable" in caplog.text
