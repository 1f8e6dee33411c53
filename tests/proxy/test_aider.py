"""Aider calls no tools, so the proxy knows its main conversation by the system prompt."""

import json

from home import ROOT
from scripted_model import answer, fail, times

AIDER = ROOT / ".cache/envs/aider/bin/aider"
FLAGS = (
    "--model=openai/mock",
    "--yes-always",
    "--no-analytics",
    "--no-check-update",
    "--no-show-release-notes",
    "--no-show-model-warnings",
    "--no-pretty",
    "--no-fancy-input",
    "--map-tokens=0",
    "--max-chat-history-tokens=1000",
)


def edit(number):
    return f"a.txt\n```\nversion {number}\n```\n"


def test_mail_goes_with_a_prompt_and_stays_when_aider_rewrites_it(home, model, proxy):
    proxy.start("--mail-in", "text")
    home.env |= {
        "OPENAI_API_BASE": f"{proxy.url('coder')}/v1",
        "OPENAI_API_KEY": "dummy",
        # This and the model's metadata keep it from downloading a price list.
        "LITELLM_LOCAL_MODEL_COST_MAP": "true",
    }
    metadata = {"max_input_tokens": 100_000, "litellm_provider": "openai", "mode": "chat"}
    home.write(".aider.model.metadata.json", json.dumps({"openai/mock": metadata}))
    home.write(".gitconfig", "[user]\nname = you\nemail = you@example.com\n")
    home.write("api/a.txt", "version 0\n")
    project = home.path / "api"
    home.run("sh", "-ec", "git init; git add .; git commit -m start", cwd=project)

    def aider(prompts, *flags):
        home.write("typed", "".join(f"{it}\n" for it in prompts))
        typing = ("sh", "-c", '"$@" < ~/typed', "-")
        home.run(*typing, str(AIDER.resolve(strict=True)), *FLAGS, *flags, "a.txt", cwd=project)

    def sending(text):
        return lambda: home.send("coder", text)

    def is_commit(request):
        return "commit messages" in request.turns[0][1]

    def is_summary(request):
        return "summarize this partial conversation" in request.turns[0][1]

    model.aside(is_commit, "fix: change a.txt")
    model.aside(is_summary, "I asked you to go on.")
    script = model.script(
        answer(edit(1), sending("mail two")),
        fail(500),
        answer(edit(2)),
        answer("nothing to do", sending("mail three")),
        answer(edit(3), sending("mail four")),
        # So long that Aider has its history summarised.
        answer("word " * 1500 + "\n\n" + edit(4), sending("mail five")),
        answer("no more", sending("mail six")),
        answer("because"),
    )
    home.send("coder", "mail one")
    aider(["go on", "go on", "check it"])
    proxy.start("--mail-in", "text")
    aider(["finish it", "thanks", "one more", "/ask why?"], "--restore-chat-history")
    assert len(script.requests) == 8 and model.problems == []

    *before, summarised, asked = script.requests
    assert times("mail one", before) == [1, 1, 1, 1, 1, 1]
    assert times("mail two", before) == [0, 1, 1, 1, 1, 1]
    assert times("mail three", before) == [0, 0, 0, 0, 1, 1]
    assert times("mail four", before) == [0, 0, 0, 0, 0, 1]
    # Each is still with its own prompt, and not with a later one of the same words.
    prompts = [text for _, text in before[-1].turns if "- from ci" in text]
    assert [(it.splitlines()[0].strip(), it.split("mail ")[1].split()[0]) for it in prompts] == [
        ("go on", "one"),
        ("go on", "two"),
        ("finish it", "three"),
        ("thanks", "four"),
    ]
    assert summarised.count("mail five") == 1

    # Aider sends these its history as one text, in which no block has a place.
    assert sum(map(is_commit, model.log)) == 4 and any(map(is_summary, model.log))
    assert not any(times("- from ci", [it for it in model.log if it.side]))
    # `/ask` has a system prompt of its own.
    assert asked.count("mail six") == 0
    status = home.status()["coder"]
    assert status["pending"] == 1 and "another system prompt" in status["passed_over"]["reason"]
