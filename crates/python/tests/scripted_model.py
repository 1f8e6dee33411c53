"""An OpenAI-compatible model on loopback that plays a script and keeps the requests it got.

It serves Chat Completions (streamed or not), Responses (not streamed) and /v1/models. Like the real
service, it answers 400 to a transcript whose tool calls and results do not pair up.
"""

import itertools
import json
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "scripted"


@dataclass
class Reply:
    text: str | None = None
    calls: list[tuple[str, dict]] = field(default_factory=list)
    status: int = 200
    # Runs after the request has arrived, and before the reply leaves.
    during: Callable[[], object] | None = None


def answer(text="done", during=None):
    return Reply(text=text, during=during)


def call(*keys, tool="lookup", during=None):
    """One batch of tool calls: `tool(key=...)` for each key."""
    return Reply(calls=[(tool, {"key": key}) for key in keys], during=during)


def fail(status=400, during=None):
    return Reply(status=status, during=during)


@dataclass
class Request:
    body: dict
    # All that the model reads, as Chat messages, with what `previous_response_id` stands for.
    messages: list[dict]

    @property
    def turns(self):
        """(role, text) for each message."""
        return [(message["role"], text_of(message.get("content"))) for message in self.messages]

    def count(self, text):
        return sum(content.count(text) for _, content in self.turns)


@dataclass
class Script:
    replies: list[Reply]
    match: str = ""
    by_turn: bool = False
    requests: list[Request] = field(default_factory=list)

    def counts(self, text):
        """How often each request held `text`."""
        return [request.count(text) for request in self.requests]


def text_of(content):
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""


def problem_with(messages):
    unanswered = []
    for index, message in enumerate(messages):
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                return f"message {index} answers no open tool call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return f"message {index} stands between tool calls and their results"
        else:
            unanswered = [made["id"] for made in message.get("tool_calls") or []]
        content = message.get("content")
        if not isinstance(content, str | list) and message["role"] != "assistant":
            return f"message {index} has no content"
        if isinstance(content, list) and not all(isinstance(part, dict) for part in content):
            return f"message {index} has a part that is not an object"
    return f"tool calls {unanswered} have no result" if unanswered else None


def as_messages(items):
    """Responses items as Chat messages."""
    messages = []
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if item.get("type") == "function_call":
            if not (messages and "tool_calls" in messages[-1]):
                messages.append({"role": "assistant", "tool_calls": []})
            messages[-1]["tool_calls"].append({"id": item["call_id"]})
        elif item.get("type") == "function_call_output":
            result = {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
            messages.append(result)
        else:
            messages.append({"role": item["role"], "content": item["content"]})
    return messages


def improvise(request):
    """For code that brings its own tools: calls the first one once, then answers."""
    tools = request.body.get("tools")
    if not tools or any(role == "tool" for role, _ in request.turns):
        return answer()
    tool = tools[0].get("function", tools[0])
    arguments = {name: "x" for name in tool["parameters"].get("properties", {})}
    return Reply(calls=[(tool["name"], arguments)])


class ScriptedModel:
    """A context manager. With no script at all, it improvises, and logs to `improvised`."""

    def __init__(self):
        self.scripts = []
        self.improvised = Script([])
        # What a test must not cause: invalid transcripts, calls past the script, failed callbacks.
        self.problems = []
        self._ids = itertools.count(1)
        self._stored = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies, match="", by_turn=False):
        """Plays `replies`, in order, to the requests that hold `match`. The newest script wins.

        With `by_turn`, a request gets the reply after those that it holds, even a second time.
        """
        self.scripts.append(Script(list(replies), match, by_turn))
        return self.scripts[-1]

    def _reply_to(self, request):
        if problem := problem_with(request.messages):
            raise ValueError(problem)
        if not self.scripts:
            self.improvised.requests.append(request)
            return improvise(request)
        script = [s for s in self.scripts if not s.match or request.count(s.match)][-1]
        script.requests.append(request)
        answered = sum(role == "assistant" for role, _ in request.turns)
        index = answered if script.by_turn else len(script.requests) - 1
        if index >= len(script.replies):
            raise ValueError(f"call {len(script.requests)} is past the end of the script")
        reply = script.replies[index]
        if reply.during:
            reply.during()
        return reply

    def _respond(self, path, body):
        """The status, and one JSON body or a list of events."""
        chat = path.endswith("/chat/completions")
        try:
            earlier = body.get("previous_response_id")
            messages = body["messages"] if chat else as_messages(body["input"])
            request = Request(body, (self._stored[earlier] if earlier else []) + messages)
            reply = self._reply_to(request)
        except Exception as error:  # noqa: BLE001 (the fixture reports it)
            self.problems.append(repr(error))
            return 400, {"error": {"message": repr(error), "type": "invalid_request_error"}}
        if reply.status != 200:
            return reply.status, {"error": {"message": "scripted failure", "type": "scripted"}}
        calls = [
            (f"call_{next(self._ids)}", {"name": name, "arguments": json.dumps(arguments)})
            for name, arguments in reply.calls
        ]
        return 200, (self._completion if chat else self._response)(request, reply.text, calls)

    def _completion(self, request, text, calls):
        message = {"role": "assistant", "content": text}
        if calls:
            message["tool_calls"] = [
                {"index": index, "id": id, "type": "function", "function": function}
                for index, (id, function) in enumerate(calls)
            ]
        finish = "tool_calls" if calls else "stop"
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        head = {"id": f"chatcmpl-{next(self._ids)}", "created": 1, "model": request.body["model"]}
        if not request.body.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        head["object"] = "chat.completion.chunk"
        last = {"index": 0, "delta": {}, "finish_reason": finish}
        return [
            {**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {**head, "choices": [last], "usage": usage},
        ]

    def _response(self, request, text, calls):
        id = f"resp_{next(self._ids)}"
        output = [
            {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, **function}
            for call_id, function in calls
        ]
        if text is not None:
            part = {"type": "output_text", "text": text, "annotations": []}
            output = [
                {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]}
            ]
        self._stored[id] = request.messages + as_messages(output)
        return {
            "id": id,
            "object": "response",
            "created_at": 1,
            "model": request.body["model"],
            "status": "completed",
            "output": [{**item, "status": "completed"} for item in output],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        model = {"id": MODEL, "object": "model", "created": 1, "owned_by": "tests"}
        if self.path.rstrip("/").endswith("/v1/models"):
            self.send(200, {"object": "list", "data": [model]})
        else:
            self.send(404, {"error": {"message": "not found"}})

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith(("/chat/completions", "/responses")):
            self.send(*self.server.model._respond(self.path, json.loads(body)))
        else:
            self.send(404, {"error": {"message": "not found"}})

    def send(self, status, body):
        kind, text = "application/json", json.dumps(body)
        if isinstance(body, list):
            events = [*map(json.dumps, body), "[DONE]"]
            kind, text = "text/event-stream", "".join(f"data: {event}\n\n" for event in events)
        try:
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())
        except ConnectionError:
            pass  # The caller was cancelled or killed, as some tests intend.

    def log_message(self, *_):
        pass
