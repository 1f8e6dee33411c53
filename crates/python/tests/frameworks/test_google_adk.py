import asyncio
import base64
import gc
import re
import sqlite3
import threading
from contextlib import aclosing, closing, suppress
from itertools import pairwise

import pytest
from drift_guard import Attachment, Mailbox, Mailboxes, ReadMail
from drift_guard.google_adk import DriftGuardPlugin, split_mail
from drivers import run_async
from drivers.google_adk import Chat, agent
from google.adk import Workflow
from google.adk.agents import ParallelAgent, SequentialAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.apps.app import EventsCompactionConfig, ResumabilityConfig
from google.adk.integrations.openai import OpenAIResponsesLlm
from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.plugins.context_filter_plugin import ContextFilterPlugin
from google.adk.sessions import InMemorySessionService
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.agent_tool import AgentTool
from google.adk.workflow import JoinNode, node
from google.genai import types
from google.genai.errors import ClientError
from google.genai.types import Content, Part
from google_adk_models import gemini
from scripted_model import MODEL, PNG, Reply, answer, call, cut, fail, times

MAIL, ORDER, SECRET = "use the staging db", "stop at noon", "write to bob@example.com"
PATIENCE = 120
STREAMED = RunConfig(streaming_mode=StreamingMode.SSE)
GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")


@pytest.fixture
def box():
    return Mailbox()


def coder(model, name="coder", result=None, **options):
    return agent(gemini(model.url), lambda key: result or f"value of {key}", name, **options)


def chat_with(box, root, *plugins, **options):
    return Chat(root, [*plugins, DriftGuardPlugin(box)], **options)


def both(box):
    return lambda: (box.send(MAIL, sender="pm"), box.send(ORDER, sender="ana", kind="user"))


def said(text):
    return LlmResponse(content=Content(role="model", parts=[Part(text=text)]))


def calling(tool, during=None, **arguments):
    return Reply(calls=[(tool, arguments)], during=during)


def mail_in(chat):
    return [it.text for it in split_mail(chat.events()) if isinstance(it, ReadMail)]


def test_a_mailboxs_name_is_not_a_mailbox():
    with pytest.raises(TypeError, match="expected a Mailbox or Mailboxes, not str"):
        DriftGuardPlugin("coder")


# Sessions


def test_a_session_on_disk_has_all_its_mail_without_the_mailbox(model, box, tmp_path):
    script = model.script(call("a", during=both(box)), answer(), answer())
    path = str(tmp_path / "sessions.db")
    box.send("look", kind="user", attachments=[Attachment("a.png", PNG)])
    chat_with(box, coder(model), sessions=SqliteSessionService(path)).run()
    later = chat_with(Mailbox(), coder(model), sessions=SqliteSessionService(path))
    later.run("more")

    _, before, after = (request.body["contents"] for request in script.requests)
    assert after[: len(before)] == before
    assert mail_in(later) == ["look", MAIL, ORDER]


def test_only_the_users_mail_is_a_user_event_and_the_callers_events_have_none(model, box):
    model.script(call("a", during=both(box)), answer())
    chat = chat_with(box, coder(model))
    assert not re.search(f"{MAIL}|{ORDER}", repr(run_async(chat.run_async())))

    spoken = repr([event.content for event in chat.events() if event.author == "user"])
    assert ORDER in spoken and MAIL not in spoken


def test_mail_that_was_not_answered_is_not_in_the_session(model, box):
    model.script(call("a", during=both(box)), fail(500))
    chat = chat_with(box, coder(model))
    with pytest.raises(Exception, match="scripted failure"):
        chat.run()
    assert not re.search(f"{MAIL}|{ORDER}", repr(chat.events()))
    assert box.pending == 2


def test_mail_that_the_session_could_not_save_comes_again_marked(model, box):
    class FailsOnce(InMemorySessionService):
        has_failed = False

        async def append_event(self, session, event):
            if MAIL in repr(event) and not self.has_failed:
                self.has_failed = True
                raise OSError("the disk is full")
            return await super().append_event(session, event)

    script, chat = (
        model.script(answer(), answer()),
        chat_with(box, coder(model), sessions=FailsOnce()),
    )
    box.send(MAIL)
    with pytest.raises(OSError, match="the disk is full"):
        chat.run()
    chat.run("again")
    assert (script.counts(MAIL), script.counts("may be a repeat")) == ([1, 1], [0, 1])


def test_a_service_that_hands_out_its_own_session_gets_no_mail_twice(model, box):
    class Sharing(InMemorySessionService):
        async def get_session(self, *, app_name, user_id, session_id, config=None):
            return self.sessions.get(app_name, {}).get(user_id, {}).get(session_id)

    script = model.script(answer(), call("a", during=both(box)), answer(), answer(), answer())
    chat = chat_with(box, coder(model), sessions=Sharing())
    for _ in range(4):
        chat.run()
    assert script.counts(MAIL) == script.counts(ORDER) == [0, 0, 1, 1, 1]
    assert mail_in(chat) == [MAIL, ORDER]


def test_a_summary_is_made_from_the_mail_that_was_read_and_takes_none(model, box):
    model.aside(lambda request: "tools" not in request.body, "the story so far")
    model.script(call("a", during=both(box)), answer(during=lambda: box.send("late")))
    config = EventsCompactionConfig(compaction_interval=1, overlap_size=0)
    chat_with(box, coder(model), events_compaction_config=config).run()

    [summary] = [request for request in model.log if request.side]
    assert [summary.count(text) for text in (MAIL, f"(user): {ORDER}", "late")] == [1, 1, 0]
    assert box.pending == 1


def test_a_context_filter_counts_the_users_mail_as_a_prompt(model, box):
    script = model.script(call("a", during=both(box)), call("b"), answer())
    chat_with(box, coder(model), ContextFilterPlugin(num_invocations_to_keep=1)).run()
    assert script.counts("do the task") == [1, 0, 0]
    assert script.counts(MAIL) == script.counts(ORDER) == [0, 1, 1]


@pytest.mark.parametrize("fault", [fail(500), cut("Let me")], ids=["unread", "read"])
def test_a_resumed_invocation_has_its_mail_once(model, box, fault):
    script = model.script(call("a", during=both(box)), fault, answer())
    resumable = ResumabilityConfig(is_resumable=True)
    chat = chat_with(box, coder(model), resumability_config=resumable)
    with pytest.raises(Exception, match="scripted failure|payload"):
        chat.run(run_config=STREAMED)
    assert chat.run(None, invocation_id=chat.events()[0].invocation_id) == "done"

    assert script.counts(MAIL) == script.counts(ORDER) == [0, 1, 1]
    assert mail_in(chat) == [MAIL, ORDER]


def test_runs_that_are_only_for_mail_set_a_refused_message_aside(model, box):
    model.always(answer())
    model.refuse(SECRET)
    chat = chat_with(box, coder(model))
    chat.run()
    bad, _ = box.send(SECRET), box.send(MAIL)
    for _ in range(9):
        with suppress(ClientError):
            if box.pending:
                chat.run(None)

    assert (box.fate(bad.seq), mail_in(chat)) == ("undeliverable", [MAIL])
    assert not any(times("Continue processing", model.log))


# Results


@pytest.mark.parametrize(
    "result",
    [
        {"content": [{"type": "text", "text": "3 rows"}]},
        {"content": "3 rows", "path": "a.csv"},
        {"rows": ["3 rows"], "drift_guard": 7},
    ],
    ids=repr,
)
def test_mail_is_in_the_part_of_a_result_that_adk_sends(model, box, result):
    script = model.script(call("a", during=lambda: box.send(MAIL)), call("b"), answer())
    root = agent(OpenAIResponsesLlm(model=MODEL), lambda key: result)
    chat_with(box, root).run()

    first, second = (request.turns for request in script.requests[1:])
    assert first[-1][0] == "tool" and re.search(f"(?s)3 rows.*{MAIL}", first[-1][1])
    assert second[: len(first)] == first
    assert MAIL not in repr(result) and "[mail " not in repr(second) and '""' not in repr(second)


def test_mail_waits_for_a_confirmation_and_follows_its_result(model, box):
    def deploy():
        """Deploys."""
        return "deployed"

    script = model.script(calling("deploy", both(box)), answer())
    chat = chat_with(box, coder(model, tools=[FunctionTool(deploy, require_confirmation=True)]))
    [*_, asked] = [it for event in run_async(chat.run_async()) for it in event.get_function_calls()]
    assert box.pending == 2
    yes = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
    chat.run(Part(function_response=yes))

    (_, result), (role, order) = script.requests[1].turns[-2:]
    assert re.fullmatch(f"(?s)deployed\n.*{MAIL}.*", result) and role == "user" and ORDER in order


def test_a_gif_is_only_named(model, box):
    script = model.script(answer())
    box.send(MAIL, attachments=[Attachment("a.gif", GIF)])
    chat_with(box, coder(model)).run()
    assert (script.counts('[attached image "a.gif"'), script.requests[0].images) == ([1], [])


# Guards


class Guard(BasePlugin):
    """Gives `edit` the last user message, and answers in the model's place if it returns None."""

    def __init__(self, edit):
        super().__init__("guard")
        self.edit = edit

    def screen(self, callback_context, llm_request):
        spoken = [it for it in llm_request.contents if it.role == "user" and it.parts[0].text]
        if (text := self.edit(spoken[-1].parts[0].text)) is None:
            return said("blocked")
        spoken[-1].parts[0].text = text


class BeforeModel(Guard):
    async def before_model_callback(self, *, callback_context, llm_request):
        return self.screen(callback_context, llm_request)


class OnUserMessage(Guard):
    async def on_user_message_callback(self, *, invocation_context, user_message):
        text = self.edit(user_message.parts[0].text)
        return Content(role="user", parts=[Part(text=text or "[removed]")])


def guarded(model, box, seam, edit):
    if seam is Guard:
        return chat_with(box, coder(model, before_model_callback=Guard(edit).screen))
    return chat_with(box, coder(model), seam(edit))


seams = pytest.mark.parametrize("seam", [Guard, BeforeModel, OnUserMessage])


@seams
@pytest.mark.parametrize("site", ["auto", "tool_result_appendix"])
def test_what_a_guard_redacts_is_neither_sent_nor_saved(model, seam, site):
    box = Mailbox(site=site)
    script = model.script(call("a", during=lambda: box.send(SECRET, kind="user")), call("b"), "ok")
    chat = guarded(model, box, seam, lambda text: text.replace("bob@", "***@"))
    box.send(SECRET, kind="user")
    chat.run()

    assert (script.counts("***@"), times("bob@", script.requests)) == ([1, 2, 2], [0, 0, 0])
    assert times("[mail ", script.requests) == [0, 0, 0]
    assert mail_in(chat) == ["write to ***@example.com"] * 2
    assert "bob@" not in repr(chat.events())
    assert box.status().delivered == 2


def raising(text):
    raise ValueError("not allowed")


@seams
@pytest.mark.parametrize("verdict", [lambda _: None, lambda _: "[removed]", raising])
def test_mail_that_a_guard_turns_away_is_set_aside_and_the_rest_is_read(model, box, seam, verdict):
    model.always(answer())
    chat = guarded(model, box, seam, lambda text: verdict(text) if SECRET in text else text)
    bad, good = box.send(SECRET, kind="user"), box.send(ORDER, kind="user")

    async def until_the_answer():
        async with aclosing(chat.stream()) as events:
            async for event in events:
                if event.content:
                    break

    for _ in range(8):
        try:
            run_async(until_the_answer())
        except (ValueError, RuntimeError) as error:
            assert "not allowed" in str(error)
    assert (box.fate(bad.seq), box.fate(good.seq)) == ("undeliverable", "delivered")
    assert not any(times(SECRET, model.log)) and SECRET not in repr(chat.events())


@seams
def test_mail_that_a_guard_clips_goes_in_whole(model, box, seam):
    script = model.script(call("a", during=both(box)), answer())
    guarded(model, box, seam, lambda text: text[:40]).run()
    assert script.counts(ORDER) == script.counts("site=pending_user") == [0, 1]


def test_a_guard_that_reads_the_last_message_still_sees_the_prompt(model, box):
    model.always(answer())
    both(box)()
    chat = guarded(model, box, Guard, lambda text: None if SECRET in text else text)
    assert (chat.run(SECRET), model.log, box.pending) == ("blocked", [], 2)


def test_an_image_that_a_guard_removes_stays_out(model, box):
    script = model.script(answer())
    box.send(ORDER, kind="user", attachments=[Attachment("a.png", PNG)])
    guarded(model, box, OnUserMessage, lambda text: text).run()
    assert (script.counts(ORDER), script.requests[0].images) == ([1], [])


@pytest.mark.parametrize("is_removed", [False, True])
def test_an_image_shares_its_mails_fate_if_a_guard_joins_the_texts(model, box, is_removed):
    def join(callback_context, llm_request):
        """As ADK's Model Armor plugin does when it masks something."""
        last = llm_request.contents[-1]
        if text := "\n".join(part.text for part in last.parts if part.text):
            images = [part for part in last.parts if not part.text]
            last.parts = [Part(text="[removed]" if is_removed else text), *images]

    script = model.script(call("a"), answer())
    box.send(ORDER, kind="user", attachments=[Attachment("a.png", PNG)])
    chat_with(box, coder(model, before_model_callback=join)).run()
    expected = [0, 0] if is_removed else [1, 1]
    assert [len(request.images) for request in script.requests] == expected
    assert script.counts(ORDER) == script.counts("[drift-guard: attachment") == expected


def test_a_prompt_that_geminis_filter_blocks_is_a_refusal(model, box):
    class Filtered(BaseLlm):
        """The scripted model cannot give this response, which has status 200."""

        async def generate_content_async(self, llm_request, stream=False):
            feedback = {"block_reason": "PROHIBITED_CONTENT"}
            blocked = LlmResponse.create(types.GenerateContentResponse(prompt_feedback=feedback))
            yield blocked if SECRET in repr(llm_request.contents) else said("done")

    chat, sent = chat_with(box, agent(Filtered(model=MODEL), str)), box.send(SECRET)
    for _ in range(6):
        run_async(chat.run_async())
    assert box.fate(sent.seq) == "undeliverable"
    assert "PROHIBITED_CONTENT" in box.undeliverable()[0].reason


def test_the_limit_on_calls_never_costs_a_message(model, box):
    chat = chat_with(box, coder(model))
    model.always(lambda request: call("a", during=lambda: box.send(MAIL)))
    for _ in range(4):
        with pytest.raises(Exception, match="llm calls limit"):
            chat.run(run_config=RunConfig(max_llm_calls=1))
    assert [request.count(MAIL) for request in model.log] == [0, 1, 2, 3]
    assert not any(times("may be a repeat", model.log))


# Several agents


def test_mail_follows_a_transfer_and_the_new_agent_gets_its_own(model, box):
    transfer = calling(
        "transfer_to_agent", lambda: box.send("for the reviewer"), agent_name="reviewer"
    )
    steps = call("a", during=both(box)), transfer, call("b"), answer(), answer()
    script = model.script(*steps)
    chat = chat_with(box, coder(model, sub_agents=[coder(model, "reviewer")]))
    chat.run()
    box.send("next run")
    chat.run("more")

    assert script.counts(MAIL) == script.counts(ORDER) == [0, 1, 1, 1, 1]
    assert script.counts("for the reviewer") == [0, 0, 1, 1, 1]
    assert script.counts("next run")[-1] == 1
    assert script.requests[3].turns[:-2] == script.requests[2].turns


def as_agent_tool(helper, plugin):
    return {"tools": [AgentTool(helper)]}


def as_delegate(helper, plugin):
    return {"sub_agents": [helper.clone({"mode": "single_turn"})]}


def in_a_runner_of_its_own(helper, plugin):
    async def run(request: str):
        """Asks the helper."""
        await Chat(helper, [plugin]).run_async(request)

    run.__name__ = "helper"
    return {"tools": [run]}


def as_node(helper, plugin):
    async def run(request: str, tool_context: ToolContext):
        """Asks the helper."""
        return await tool_context.run_node(helper, request)

    run.__name__ = "helper"
    return {"tools": [run]}


@pytest.mark.parametrize("how", [as_agent_tool, as_delegate, in_a_runner_of_its_own, as_node])
@pytest.mark.parametrize("mail_class", [Mailbox, Mailboxes])
def test_a_subagent_leaves_its_parents_mail_alone(model, how, mail_class):
    mail = mail_class()
    box, plugin = mail if mail_class is Mailbox else mail["one"], DriftGuardPlugin(mail)
    script = model.script(calling("helper", both(box), request="help"), call("a"), "helped", "done")
    assert Chat(coder(model, **how(coder(model, "helper"), plugin)), [plugin]).run() == "done"

    assert script.counts(MAIL) == script.counts(ORDER) == [0, 0, 0, 1]
    assert mail_class is Mailbox or mail.names() == ["one"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("is_workflow", [False, True])
def test_parallel_branches_leave_mail_to_the_agent_after_them(model, box, is_workflow):
    left, right, last = (coder(model, name) for name in ("left", "right", "last"))
    if is_workflow:
        join = JoinNode(name="join")
        root = Workflow(name="all", edges=[("START", (left, right), join, last)])
    else:
        two = ParallelAgent(name="two", sub_agents=[left, right])
        root = SequentialAgent(name="all", sub_agents=[two, last])
    model.always(answer())
    both(box)()
    chat_with(box, root).run()
    assert times(MAIL, model.log) == times(ORDER, model.log) == [0, 0, 1]
    assert box.status().delivered == 2


def test_of_two_nodes_that_run_at_once_with_no_branch_one_gets_the_mail(model, box):
    @node(rerun_on_resume=True)
    async def fan_out(ctx):
        await asyncio.gather(*(ctx.run_node(coder(model, name), "go") for name in ("a", "b")))

    both_are_asked = threading.Barrier(2)
    model.always(answer(during=lambda: both_are_asked.wait(PATIENCE)))
    box.send(MAIL)
    chat_with(box, Workflow(name="all", edges=[("START", fan_out)])).run()
    assert (sorted(times(MAIL, model.log)), box.status().delivered) == ([0, 1], 1)


@pytest.mark.parametrize("is_node", [False, True])
def test_an_agent_that_sees_one_turn_keeps_its_task_and_its_mail(model, box, is_node):
    steps = call("a", during=both(box)), call("a", during=both(box)), call("a"), answer()
    script = model.script(*steps, call("a"), answer())
    root = coder(model, include_contents="none")
    chat = chat_with(box, Workflow(name="all", edges=[("START", root)]) if is_node else root)
    both(box)()
    chat.run()
    chat.run("more")

    assert script.counts(MAIL) == script.counts(ORDER) == [1, 2, 3, 3, 0, 0]
    for earlier, later in pairwise(it.body["contents"] for it in script.requests[:4]):
        assert later[: len(earlier)] == earlier
    assert script.counts("do the task")[:4] == [1] * 4


# The event loop and the store


def test_a_stream_delivers_at_its_first_output_and_a_reader_may_stop_there(model, box):
    stopped, chat, sent = threading.Event(), chat_with(box, coder(model)), box.send(MAIL)
    script = model.script(answer(after_output=lambda: stopped.wait(PATIENCE)), answer())

    async def read_one():
        async with aclosing(chat.stream(run_config=STREAMED)) as events:
            assert (await anext(events)).partial
            return box.fate(sent.seq)

    assert run_async(read_one()) == "delivered"
    stopped.set()
    chat.run("more")
    assert (script.counts(MAIL), script.counts("may be a repeat")) == ([1, 1], [0, 0])


def test_a_run_that_is_cancelled_in_a_tool_has_ended_and_is_forgotten(model, box):
    script, plugin = model.script(calling("hang", both(box)), answer()), DriftGuardPlugin(box)

    async def hang():
        """Never ends."""
        running[0].cancel()
        await asyncio.Event().wait()

    async def cancelled():
        running.append(asyncio.create_task(chat.run_async()))
        await asyncio.wait(running)
        return running.pop().cancelled()

    chat, running = Chat(coder(model, tools=[hang]), [plugin]), []
    assert run_async(cancelled())
    chat.run("more")
    assert script.counts(MAIL) == [0, 1]
    assert script.requests[1].count("[sent before the latest prompt]") == 1
    gc.collect()
    assert not plugin._runs


def test_a_busy_store_does_not_hold_up_the_event_loop(model, tmp_path):
    box, script = Mailbox("coder", store=tmp_path / "mail.db"), model.script(answer())
    box.send(MAIL)

    def unlock_soon(callback_context):
        # The loop gets to this only if it runs on while the plugin waits for the store.
        asyncio.get_running_loop().call_later(0.05, other.rollback)

    with closing(sqlite3.connect(tmp_path / "mail.db", check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        chat_with(box, coder(model, before_agent_callback=unlock_soon)).run()
    assert script.counts(MAIL) == [1]


def test_a_run_goes_on_with_the_mail_that_it_has_read_while_the_store_is_down(model, redis_server):
    box = Mailbox("coder", store=redis_server.url)
    steps = call("a", during=both(box)), call("b", during=redis_server.kill), answer(), answer()
    script, chat = model.script(*steps), chat_with(box, coder(model))
    assert [chat.run(), chat.run("more")] == ["done", "done"]
    assert script.counts(MAIL) == script.counts(ORDER) == [0, 1, 1, 1]
