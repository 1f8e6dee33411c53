"""In a terminal, a client also asks for a title, while the first mail is waiting."""

import pytest
from clients import ClaudeCode, Codex
from home import eventually
from scripted_model import times


@pytest.mark.parametrize("kind", [ClaudeCode, Codex], ids=lambda kind: kind.name)
def test_a_title_takes_no_mail(kind, home, model, proxy):
    proxy.start()
    client = kind(home, url=proxy.url("coder"))

    def is_title(request):
        return client.is_housekeeping(request) and "title" in request.turns[-1][1]

    def work(_):
        eventually(lambda: any(map(is_title, model.log)))
        return [client.work("1")]

    model.aside(is_title, '{"title": "a task"}')
    script = model.script(work, "all done")
    home.send("coder", "mail at start")
    with client.terminal() as terminal:
        terminal.expect(client.ready)
        terminal.enter("please do the task that we spoke of")
        terminal.expect("all done")

    assert times("mail at start", script.requests) == [int(client.declares), 1]
    assert set(times("mail at start", filter(is_title, model.log))) == {0}
    assert model.problems == []
