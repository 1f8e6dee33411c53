"""Nodes for a hand-built graph. Each settles the last batch, and then may place another."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langgraph.types import Command

from drift_guard._asyncio import offload
from drift_guard._mailbox import Mailbox, Mailboxes
from drift_guard._moments import wake_blocks
from drift_guard._native import Block
from drift_guard._read_mail import Note, is_of_bare_words, located, notes_of
from drift_guard._tracked import Marker, holds, lost_its_middle
from drift_guard.langgraph import _messages, _notes
from drift_guard.langgraph._messages import Messages
from drift_guard.langgraph._saved import OWN_LINES, SavedMail
from drift_guard.langgraph._thread import Thread, Threads
from drift_guard.langgraph._watcher import watcher


def mail_node(
    mail: Mailbox | Mailboxes, *, in_subgraph: bool = False, images: bool = True
) -> Runnable[Any, Any]:
    """A node that delivers mail. Route every way into the model node through it.

    The state's `messages` must have the `add_messages` reducer, as in `MessagesState`. The options
    are those of `DriftGuardMiddleware`.
    """
    return _node("mail_node", Threads(mail, in_subgraph, images), _Step.deliver)


def end_node(
    mail: Mailbox | Mailboxes, model_node: str, *, in_subgraph: bool = False, images: bool = True
) -> Runnable[Any, Any]:
    """A node to route to instead of `END`. It settles the run's last mail, and for a wake goes to
    `model_node`."""
    return _node("end_node", Threads(mail, in_subgraph, images), lambda step: step.end(model_node))


def _node(name: str, threads: Threads, act: Callable[["_Step"], object]) -> Runnable[Any, Any]:
    watcher()

    def run(state: object, config: RunnableConfig) -> object:
        thread = threads.of(config)
        return thread and act(_Step(thread, state))

    async def run_async(state: object, config: RunnableConfig) -> object:
        thread = threads.of(config)
        return thread and await offload(thread.mailbox, lambda: act(_Step(thread, state)))

    return RunnableLambda(run, run_async, name=name)


class _Step:
    def __init__(self, thread: Thread, state: Any) -> None:
        self._thread, self._delivery = thread, thread.delivery()
        history = state["messages"] if isinstance(state, Mapping) else state.messages
        self._old = convert_to_messages(history)
        self._messages: Messages = self._old
        newest = SavedMail.newest_for(thread, self._old)
        self._saved = newest or SavedMail.before_a_subgraph(thread, self._old)
        self._outcome = watcher().outcome(self._saved.receipt) if self._saved else None

    def deliver(self) -> dict[str, Any] | None:
        # After a wake, the request has its mail, and is yet to be sent.
        if self._outcome and not self._outcome.sent and _messages.receipt_of(self._old[-1]):
            return None
        follows_tools = _messages.boundary(self._old) == "tools"
        self._thread.enter(begins_run=not follows_tools)
        self._settle(follows_an_answer=follows_tools)
        if at := _messages.boundary(self._messages):
            self._place(self._delivery.take(at=at))
        return _messages.update(self._old, self._messages) or None

    def end(self, model_node: str) -> Command[str] | dict[str, Any] | None:
        wake: Sequence[Block] = []
        # After a request that was not answered, another would fare no better.
        has_answer = bool(self._old) and isinstance(self._old[-1], AIMessage)
        may_wake = self._settle(has_answer) and self._thread.may_wake
        if may_wake and (at := _messages.boundary(self._messages)):
            self._place(wake := wake_blocks(self._delivery, ends_with_result=at == "tools"))
        else:
            self._thread.stop()
        if not wake:
            self._thread.leave()
        update = _messages.update(self._old, self._messages)
        return Command(update=update, goto=model_node) if wake else update or None

    def _place(self, blocks: Sequence[Block]) -> None:
        notes = dict(zip((block.text for block in blocks), notes_of(self._delivery), strict=True))
        remove = self._delivery.remove_look_alikes
        self._messages = _messages.with_new_results(self._messages, remove)
        if not (receipt := self._delivery.detach(guarded=True)):
            return
        watcher().expect(receipt, self._thread)
        for block in blocks:
            in_result = block.site == "tool_result_appendix"
            self._messages = _messages.placed(self._messages, block.text, in_result, receipt)
        messages = _messages.with_images(self._messages, self._thread.images_of(blocks), receipt)
        self._messages = [
            _noted(message, receipt, notes) if _messages.receipt_of(message) == receipt else message
            for message in messages
        ]

    def _settle(self, follows_an_answer: bool) -> bool:
        """Keeps the last batch in the messages, or takes it out. False if it was not read."""
        saved, outcome = self._saved, self._outcome
        if not saved:
            if follows_an_answer:
                self._delivery.answered()
            return True
        if not outcome or (saved.has_answer and not outcome.sent):
            # Another process sent the request, or something other than a chat model did.
            self._messages = saved.settled_in(self._messages, self._thread)
            was_read = saved.has_answer
        else:
            unread = saved.texts
            if outcome.sent and outcome.was_answered and saved.has_answer:
                unread = self._report_answer(saved, outcome.sent)
            self._messages = saved.finished_in(self._messages, unread)
            was_read = not unread
        # Otherwise it is needed again, should this node's update be thrown away.
        if was_read:
            watcher().forget(saved.receipt)
        return was_read

    def _report_answer(self, saved: SavedMail, sent: SavedMail) -> list[str]:
        """Returns the blocks that the request lacked."""
        sent_texts = dict(sent.blocks)
        whole = [text for site, text in saved.blocks if _is_whole(text, sent_texts.get(site, ""))]
        if len(whole) == len(saved.blocks) > 0:
            saved.settled_in([], self._thread)
        elif self._delivery.resume(saved.receipt, saved.blocks) == "taken":
            self._delivery.sent(whole)
            self._delivery.answered()
        return [text for text in saved.texts if text not in whole]


def _noted(message: BaseMessage, receipt: str, notes: Mapping[str, Note]) -> BaseMessage:
    """`notes` are by the text of their blocks. A block ends its message, unlike a look-alike."""
    texts = _messages.texts([_messages.without_images(message)])
    changes = dict[str, Note | None]()
    for marker, (block, note) in zip(Marker.all_of(receipt), notes.items(), strict=False):
        if not (texts and texts[-1].endswith(block)):
            continue
        if not is_of_bare_words(note):
            changes[marker.name] = located(note, texts, block)
        elif message.type == "human":
            own_lines = "\n".join(texts).count("\n") - block.count("\n")
            changes[marker.name] = {**note, OWN_LINES: own_lines}
    return _notes.with_notes(message, changes)


def _is_whole(block: str, sent: str) -> bool:
    """A model node may redact a block. One that has lost a line, or only its end, was clipped."""
    is_redacted = sent.count("\n") == block.count("\n") and not block.startswith(sent)
    return holds(sent, block) or (is_redacted and not lost_its_middle(block, sent))
