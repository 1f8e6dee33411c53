"""What another plugin's middleware does to a request, it does to the mail as to a prompt."""

from pathlib import Path

import offline
import pytest
from hermes_session import MAIL
from scripted_model import answer, call

EARLIER = """import pathlib
def note(request, next_call, **_):
    pathlib.Path("seen").write_text(str(request))
    return next_call(request)
def register(ctx):
    ctx.register_middleware("llm_execution", note)
"""


def add_middleware(kind, role, change):
    from hermes_cli.plugins import PluginContext, PluginManifest, get_plugin_manager

    def rewrite(request, next_call=lambda request: {"request": request}, **_):
        messages = [
            {**message, "content": change(message["content"])}
            if message["role"] == role
            else message
            for message in request["messages"]
        ]
        return next_call({**request, "messages": messages})

    other = PluginContext(PluginManifest(name="other"), get_plugin_manager())
    other.register_middleware(kind, rewrite)


@pytest.mark.parametrize("kind", ["llm_request", "llm_execution"])
def test_one_that_cuts_tool_results_does_not_cut_the_mail(start, model, kind):
    script, session = model.script(call("a"), call("b"), answer()), start()
    add_middleware(kind, "tool", lambda _: "cut")
    session.during["a"] = session.send
    session.run()

    assert script.counts(MAIL) == [0, 1, 1] and session.box.fate(1) == "delivered"


@pytest.mark.parametrize("kind", ["llm_request", "llm_execution"])
def test_one_that_redacts_the_prompt_redacts_the_mail(start, model, kind):
    script, session = model.script(call("a"), call("b"), answer()), start()
    add_middleware(kind, "user", lambda text: text.replace("bob@example.com", "[email]"))
    session.during["a"] = lambda: session.send("write to bob@example.com", kind="user")
    session.run()

    assert (script.counts("write to [email]"), script.counts("bob@")) == ([0, 1, 1], [0, 0, 0])
    assert session.box.fate(1) == "delivered"


def test_execution_middleware_that_is_loaded_first_does_not_see_new_mail(start, model):
    """Hermes gives a plugin no way to go first. docs/hermes.md lists this as a limit."""
    plugin = offline.move_in() / "plugins/earlier"
    plugin.mkdir(parents=True)
    (plugin / "plugin.yaml").write_text("name: earlier\n")
    (plugin / "__init__.py").write_text(EARLIER)
    script = model.script(answer())
    session = start({"plugins": {"enabled": ["earlier", "drift-guard"]}})
    session.send()
    session.run()

    seen = Path("seen").read_text()
    assert "do the task" in seen and MAIL not in seen and script.counts(MAIL) == [1]
