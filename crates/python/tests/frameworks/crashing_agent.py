"""A LangGraph agent on the SQLite checkpointer, to be run in a process that kills itself."""

import os
import signal
import sqlite3
import time

from drift_guard import Mailboxes
from drivers import langgraph as driver
from langgraph.checkpoint.sqlite import SqliteSaver

MAIL = "use the staging db"
THREAD = driver.thread("one")


def run_or_resume(build, url, directory, durability, crash_at):
    """Sends itself mail during the tool call `a`, and dies on reaching `crash_at`."""
    boxes = Mailboxes(store=directory / "mail.db", lease="1h")

    def reach(point):
        if point == crash_at:
            os.kill(os.getpid(), signal.SIGKILL)

    def lookup(key):
        if key == "a":
            boxes["one"].send(MAIL, sender="pm", id="once")
        # A real tool takes long enough for the checkpoints in the background to catch up.
        while durability == "async" and not saved_the_call_of(key):
            time.sleep(0.01)
        reach(f"tool {key}")
        return f"value of {key}"

    def saved_the_call_of(key):
        messages = graph.get_state(THREAD).values.get("messages", [])
        return any(c["args"]["key"] == key for m in messages for c in getattr(m, "tool_calls", []))

    class Saver(SqliteSaver):
        def put_writes(self, config, writes, *rest, **options):
            self.save(super().put_writes, config, writes, *rest, **options)

        def put(self, config, checkpoint, *rest):
            return self.save(super().put, config, checkpoint, *rest)

        def save(self, write, config, data, *rest, **options):
            has_mail = MAIL in repr(data)
            reach(has_mail and "before the mail is saved")
            saved = write(config, data, *rest, **options)
            reach(has_mail and "after the mail is saved")
            return saved

    saver = Saver(sqlite3.connect(directory / "checkpoints.db", check_same_thread=False))
    graph = build(url, [driver.as_tool(lookup)], boxes, saver)
    start = None if graph.get_state(THREAD).values else driver.prompt("go")
    graph.invoke(start, THREAD, durability=durability)
