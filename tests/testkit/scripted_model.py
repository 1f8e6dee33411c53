"""The scripted model of crates/testkit, for the Python suites.

The model is a process of its own, which speaks the APIs, checks transcripts and keeps the log. It
asks this module for each reply while the request is open, so a script can run a test's own code.
"""

import base64
import json
import os
import queue
import subprocess
import threading
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

MODEL = "scripted"
# An image of one pixel, for tests to attach.
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
)
_TARGET = Path(os.environ.get("CARGO_TARGET_DIR", Path(__file__).resolve().parents[2] / "target"))
# Read now, since the Hermes suite empties the environment.
PROGRAM = os.environ.get("DRIFT_GUARD_SCRIPTED_MODEL", _TARGET.resolve() / "debug/scripted-model")


@dataclass
class Call:
    """A tool call. Only OpenAI Responses has namespaces."""

    name: str
    arguments: dict
    namespace: str | None = None


@dataclass
class Reply:
    text: str | None = None
    # Each is a Call, or a name and its arguments.
    calls: list = field(default_factory=list)
    # Runs after the request has arrived, and before the reply leaves.
    during: Callable[[], object] | None = None
    # Runs once the first output has left: the whole text, or else the first call. The rest waits.
    after_output: Callable[[], object] | None = None
    # The size reported for the request. A large one makes a runtime compact.
    input_tokens: int = 1
    headers: dict = field(default_factory=dict)
    # Made by the functions below.
    fault: dict | None = None


def answer(text="done", during=None, **more):
    return Reply(text=text, during=during, **more)


def call(*keys, tool="lookup", during=None, **more):
    """One batch of tool calls: `tool(key=...)` for each key."""
    return Reply(calls=[(tool, {"key": key}) for key in keys], during=during, **more)


def fail(status=400, during=None, message="scripted failure", **more):
    return Reply(during=during, fault={"status": _error(status, message)}, **more)


def full_context(during=None, inside_200=False):
    """The API's own error for a request that is too long."""
    error = _error(400, "the context is full", full_context=True)
    fault = {"inside200": [error, _moment(None)]} if inside_200 else {"status": error}
    return Reply(during=during, fault=fault)


def error_in_200(after=None, status=500, during=None, **more):
    """Status 200 and then an error: at once, or in a stream `after` this text."""
    fault = {"inside200": [_error(status, "scripted failure"), _moment(after)]}
    return Reply(text=after, during=during, fault=fault, **more)


def cut(after=None, during=None, **more):
    """Status 200 and then a closed connection: at once, or `after` this text has left."""
    return Reply(text=after, during=during, fault={"cut": _moment(after)}, **more)


def _error(status, message, full_context=False):
    return {"status": status, "message": message, "full_context": full_context}


def _moment(output):
    return "before_output" if output is None else "after_output"


@dataclass
class Image:
    # "tool" in a tool's result, or else the role of its message.
    role: str
    # The text of the part just before it.
    label: str | None
    media_type: str
    data: str = field(repr=False)

    @property
    def content(self):
        return base64.urlsafe_b64decode(self.data)


@dataclass(eq=False)
class Request:
    # Its place in the log.
    number: int
    # "chat", "responses", "anthropic" or "gemini".
    api: str
    stream: bool
    headers: dict = field(repr=False)
    body: dict = field(repr=False)
    # The transcript as Chat messages, with what `previous_response_id` stands for.
    messages: list[dict]
    # The images in its body, in order.
    images: list[Image]
    model: "ScriptedModel" = field(repr=False)

    @property
    def turns(self):
        """(role, text) for each message."""
        return [(message["role"], _text(message.get("content"))) for message in self.messages]

    def count(self, text):
        return sum(content.count(text) for _, content in self.turns)

    @property
    def side(self):
        """Whether it is for a summariser, a title or the like: see `ScriptedModel.aside`."""
        return any(when(self) for when, _ in self.model._asides)

    @property
    def outcome(self):
        """open, invalid, refused, failed, dropped, began or finished: the crate's `Outcome`."""
        return self.model._read_log()[self.number]["outcome"]

    @property
    def answered(self):
        """Whether the working model began to answer it."""
        return self.outcome in ("began", "finished") and not self.side


@dataclass
class Script:
    replies: list
    match: str = ""
    by_turn: bool = False
    requests: list[Request] = field(default_factory=list)

    def counts(self, text):
        """How often each request held `text`."""
        return [request.count(text) for request in self.requests]


def _text(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def text_of(request):
    """All the strings of a request's body, or of any part of it."""
    if isinstance(request, Request):
        request = request.body
    if isinstance(request, dict):
        request = list(request.values())
    return "\n".join(map(text_of, request)) if isinstance(request, list) else str(request)


def times(words, requests):
    """How often each request has these words, anywhere in its body."""
    return [text_of(request).count(words) for request in requests]


def improvise(request):
    """For code that brings its own tools: calls the first one once, then answers."""
    tools = request.body.get("tools")
    if not tools or any(role == "tool" for role, _ in request.turns):
        return answer()
    tool = tools[0].get("function", tools[0])
    arguments = {name: "x" for name in tool["parameters"].get("properties", {})}
    return Reply(calls=[(tool["name"], arguments)])


class ScriptedModel:
    """A context manager. With no script at all, it improvises, and logs to `improvised`.

    A step of a script is a Reply, a text, a list of Calls, or a function from the Request to one.
    """

    def __init__(self):
        self.scripts = []
        self.improvised = Script([])
        self._asides, self._failures = [], []
        self._requests, self._log = {}, []
        self._done = queue.SimpleQueue()
        self._writing, self._asking, self._choosing = (threading.RLock() for _ in range(3))
        pipe = subprocess.PIPE
        self._process = subprocess.Popen([PROGRAM], stdin=pipe, stdout=pipe, env={})
        self.url = json.loads(self._process.stdout.readline())["url"]
        # For clients that add the API's version themselves.
        self.origin = self.url.removesuffix("/v1")
        threading.Thread(target=self._listen, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Stops the model. Its log stays readable."""
        with self._asking:
            self._read_log()
            with self._writing:
                self._process.stdin.close()
        self._process.kill()
        self._process.wait()

    def script(self, *replies, match="", by_turn=False):
        """Plays `replies`, in order, to the requests that hold `match`. The newest script wins.

        With `by_turn`, a request gets the reply after those that it holds, even a second time.
        """
        self.scripts.append(Script(list(replies), match, by_turn))
        return self.scripts[-1]

    def always(self, step):
        """Plays `step` to every request of the working model, in place of any script."""
        self._next_step = lambda _: step

    def aside(self, when, step="ok"):
        """A request for which `when(request)` holds is a side request, and gets `step`."""
        self._asides.append((when, step))

    def refuse(self, text):
        """From now on, any request that holds `text` gets a 400, and no step of the script."""
        self._ask({"refuse": text})

    def refuse_images(self):
        """From now on, any request with an image gets a 400, and no step of the script."""
        self._ask("refuse_images")

    def set_order(self, order):
        """ "any", "results_first" (the default) or "strict": the crate's `Order`."""
        self._ask({"order": order})

    @property
    def log(self):
        """Every request so far, in order of arrival."""
        return [self._requests[number] for number in range(len(self._read_log()))]

    @property
    def problems(self):
        """What a test must not cause: invalid transcripts, calls past a script, failed steps."""
        invalid = [it["error"]["message"] for it in self._read_log() if it["outcome"] == "invalid"]
        return invalid + [repr(failure) for failure in self._failures]

    def _next_step(self, request):
        if not self.scripts:
            self.improvised.requests.append(request)
            return improvise
        script = [s for s in self.scripts if not s.match or request.count(s.match)][-1]
        script.requests.append(request)
        answered = sum(role == "assistant" for role, _ in request.turns)
        index = answered if script.by_turn else len(script.requests) - 1
        if index >= len(script.replies):
            raise ValueError(f"call {len(script.requests)} is past the end of the script")
        return script.replies[index]

    def _reply_to(self, request):
        asides = [step for when, step in self._asides if when(request)]
        with self._choosing:
            reply = asides[-1] if asides else self._next_step(request)
        if callable(reply):
            reply = reply(request)
        if not isinstance(reply, Reply):
            reply = Reply(text=reply) if isinstance(reply, str) else Reply(calls=list(reply))
        if reply.during:
            reply.during()
        return reply

    def _serve(self, request, held):
        try:
            reply = self._reply_to(request)
        except Exception as error:  # noqa: BLE001 (`problems` reports it)
            self._failures.append(error)
            reply = fail(message=repr(error))
        held[request.number] = reply.after_output
        fields = {it: getattr(reply, it) for it in ("text", "input_tokens", "headers", "fault")}
        fields["calls"] = [asdict(it if isinstance(it, Call) else Call(*it)) for it in reply.calls]
        fields["side"] = request.side
        self._write({"reply": [request.number, fields, bool(reply.after_output)]})

    def _resume(self, number, after_output):
        try:
            after_output()
        except Exception as error:  # noqa: BLE001 (`problems` reports it)
            self._failures.append(error)
        self._write({"resume": number})

    def _listen(self):
        held = {}
        with self._process.stdout as lines:
            for line in lines:
                if not line.endswith(b"\n"):
                    break  # It was stopped in the middle of a line.
                event = json.loads(line)
                if "done" in event:
                    self._done.put(event)
                    continue
                if "request" in event:
                    target, arguments = self._serve, (self._keep(event["request"]), held)
                else:
                    target, arguments = self._resume, (event["number"], held[event["number"]])
                threading.Thread(target=target, args=arguments, daemon=True).start()
        self._done.put({})

    def _keep(self, fields):
        fields = {**fields, "images": [Image(**image) for image in fields["images"]]}
        return self._requests.setdefault(fields["number"], Request(**fields, model=self))

    def _write(self, command):
        with self._writing:
            if not self._process.stdin.closed:
                self._process.stdin.write(json.dumps(command).encode() + b"\n")
                self._process.stdin.flush()

    def _ask(self, command):
        with self._asking:
            self._write(command)
            event = self._done.get()
        assert event, "the scripted model has stopped"
        return event["done"]

    def _read_log(self):
        with self._asking:
            if not self._process.stdin.closed:
                self._log = self._ask({"log": len(self._log)})
                for line in self._log:
                    if line["request"]:
                        self._keep(line["request"])
            return self._log
