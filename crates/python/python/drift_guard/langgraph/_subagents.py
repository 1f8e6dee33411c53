"""The mailbox of a running subgraph: `PARENT:subagent-ID`.

It is claimed while the subgraph runs, so that no worker takes it for a thread with nobody on it. No
node runs after an error or an interrupt, so a callback tells when a subgraph's run is over.
"""

import asyncio
import functools
import logging
import re
import threading
import uuid
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphInterrupt

from drift_guard import _native
from drift_guard._mailbox import Mailboxes, RunClaim, despite_an_outage

_log = logging.getLogger("drift_guard")

_INFIX = ":subagent-"
_ADDRESS = re.compile(rf"(?P<parent>.+){_INFIX}[0-9a-f-]{{36}}")
_MOST_SWEPT = 100
# A listing in memory reads every name, so it is spared where no subagent has run.
_with_subagents: "weakref.WeakSet[Mailboxes]" = weakref.WeakSet()


class Subagent:
    def __init__(self, boxes: Mailboxes, parent: str, name: str) -> None:
        self._boxes, self._parent, self._name = boxes, parent, name
        self.mailbox = boxes[name]
        self._claim: RunClaim | None = None
        self._lock = threading.Lock()
        self.is_over = False
        _with_subagents.add(boxes)

    def open(self) -> bool:
        """False if another worker has it, or had it until it died and its lease has yet to end."""
        with self._lock, despite_an_outage(self.mailbox):
            if not self._claim and not self.is_over:
                self._claim = self.mailbox.claim()
        return self._claim is not None

    def pause(self) -> None:
        """At an interrupt. Its mail waits for the resumed run, or else for a `sweep`."""
        with self._lock:
            self.is_over = True
            if self._claim:
                self._claim.release()

    def close(self) -> None:
        """Passes its unread mail on to the thread, and removes its mailbox."""
        with self._lock:
            if self.is_over:
                return
            self.is_over = True
            try:
                self._pass_mail_on()
            except _native.DriftGuardError as error:
                _log.warning(
                    "the subagent %r has ended, and its mail waits for the next run of %r: %s",
                    *(self._name, self._parent, error),
                )
            if self._claim:
                self._claim.release()

    def _pass_mail_on(self) -> None:
        parent = self._boxes[self._parent]
        _native.forward(self.mailbox, parent)
        if not self.mailbox.is_shared:
            for latecomer in self._boxes.end(self._name):
                parent.send(latecomer)


def sweep(boxes: Mailboxes, parent: str) -> None:
    """Closes a thread's subagents that died, were never resumed, or got mail after their end."""
    if address := _ADDRESS.fullmatch(parent):
        # A worker has claimed such a subagent's mailbox, and takes its name for a thread's.
        Subagent(boxes, address["parent"], parent).close()
        return
    mailbox, prefix = boxes[parent], parent + _INFIX
    if not mailbox.is_shared and boxes not in _with_subagents:
        return
    with despite_an_outage(mailbox):
        # The first name alone, as a rule: most runs find none.
        first = boxes.names(after=prefix, limit=1)
        if not first or not first[0].startswith(prefix):
            return
        for name in boxes.names(after=prefix, limit=_MOST_SWEPT):
            address = _ADDRESS.fullmatch(name)
            if not address or address["parent"] != parent:
                continue
            if (subagent := Subagent(boxes, parent, name)).open():
                subagent.close()


@dataclass
class _Run:
    """One run of a subgraph."""

    # The checkpoint namespaces of its nodes so far.
    nodes: list[str] = field(default_factory=list)
    subagents: dict[Mailboxes, Subagent] = field(default_factory=dict)


class Subgraphs(BaseCallbackHandler):
    """The subgraphs that are running in this process."""

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: dict[UUID, _Run] = {}
        self._run_of_node: dict[str, _Run] = {}

    def subagent(self, boxes: Mailboxes, parent: str, node: str) -> Subagent | None:
        """For the subgraph of the node that has this checkpoint namespace."""
        with self._lock:
            if (run := self._run_of_node.get(node)) is None:
                return None
            # Another hook may send a run back to the model after ours has ended it.
            if boxes not in run.subagents or run.subagents[boxes].is_over:
                try:
                    run.subagents[boxes] = Subagent(boxes, parent, parent + _INFIX + _id(node))
                except (ValueError, _native.RegistryFull) as error:
                    _log.warning("a subagent of %r runs without an address: %s", parent, error)
                    return None
            return run.subagents[boxes]

    def on_chain_start(
        self,
        serialized: dict[str, Any],
        inputs: dict[str, Any],
        *,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        node = (metadata or {}).get("langgraph_checkpoint_ns", "")
        # The first chain with a node's namespace is that node, and its parent is the graph.
        if "|" in node and parent_run_id and node not in self._run_of_node:
            with self._lock:
                run = self._run_of_node[node] = self._runs.setdefault(parent_run_id, _Run())
                run.nodes.append(node)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, Subagent.close)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, Subagent.pause if isinstance(error, GraphInterrupt) else Subagent.close)

    def _end(self, run_id: UUID, end: Callable[[Subagent], None]) -> None:
        if run_id not in self._runs:
            return
        with self._lock:
            run = self._runs.pop(run_id)
            for node in run.nodes:
                del self._run_of_node[node]
        for subagent in run.subagents.values():
            if not subagent.is_over:
                _off_the_loop(end, subagent)


def _off_the_loop(end: Callable[[Subagent], None], subagent: Subagent) -> None:
    if not subagent.mailbox.is_shared:
        end(subagent)
        return
    try:
        asyncio.get_running_loop().run_in_executor(None, end, subagent)
    except RuntimeError:  # There is no loop, or its executor has been shut down.
        end(subagent)


def _id(node: str) -> str:
    """That of the task which runs the subgraph, as in a stream's namespace. A resumed run has the
    same. A task's second subgraph, or one that keeps its state from call to call, has no such task."""
    graph = node.rpartition("|")[0]
    task = graph.rpartition("|")[2].partition(":")[2]
    return task or str(uuid.uuid5(uuid.NAMESPACE_OID, graph))


@functools.cache
def subgraphs() -> Subgraphs:
    """Installs it, so that only a program whose subagents can have an address has it."""
    one = Subgraphs()
    register_configure_hook(ContextVar("drift_guard_subgraphs", default=one), inheritable=True)
    return one
