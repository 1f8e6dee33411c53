"""A model on loopback that follows a script, in the streaming dialect of each coding agent."""

import json
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Call:
    """A tool call. Only Codex has namespaces."""

    name: str
    arguments: dict[str, Any]
    namespace: str | None = None


Reply = str | list[Call]
Step = Reply | Callable[[dict[str, Any]], Reply]


def anthropic(reply: Reply, turn: int) -> list[dict[str, Any]]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn}", "role": "assistant", "model": "mock", "content": []}
    events = [{"type": "message_start", "message": {"type": "message", "usage": usage, **message}}]
    if isinstance(reply, str):
        blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": reply})]
    else:
        blocks = [
            (
                {"type": "tool_use", "id": f"toolu_{turn}_{n}", "name": call.name, "input": {}},
                {"type": "input_json_delta", "partial_json": json.dumps(call.arguments)},
            )
            for n, call in enumerate(reply)
        ]
    for index, (block, delta) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    stop = {"stop_reason": "end_turn" if isinstance(reply, str) else "tool_use"}
    return [
        *events,
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(reply: Reply, turn: int) -> list[dict[str, Any]]:
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        items = [{"type": "message", "role": "assistant", "id": f"msg_{turn}", "content": content}]
    else:
        items = [
            {
                "type": "function_call",
                "call_id": f"call_{turn}_{n}",
                "name": call.name,
                "namespace": call.namespace,
                "arguments": json.dumps(call.arguments),
            }
            for n, call in enumerate(reply)
        ]
    response = {"id": f"resp_{turn}"}
    return [
        {"type": "response.created", "response": response},
        *({"type": "response.output_item.done", "item": item} for item in items),
        {"type": "response.completed", "response": response},
    ]


def gemini(reply: Reply, turn: int) -> list[dict[str, Any]]:
    if isinstance(reply, str):
        parts = [{"text": reply}]
    else:
        parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply]
    return [
        {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
    ]


def text_of(request: Any) -> str:
    """All the strings of a request."""
    if isinstance(request, dict):
        request = list(request.values())
    return "\n".join(map(text_of, request)) if isinstance(request, list) else str(request)


def times(words: str, requests: list[dict[str, Any]]) -> list[int]:
    """How often each request has these words."""
    return [text_of(request).count(words) for request in requests]


DIALECTS = {"/v1/messages": anthropic, "/v1/responses": responses, ":streamGenerateContent": gemini}


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with the script's next step. A step may be a function of the request."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script: list[Step] = []
        self.requests: list[dict[str, Any]] = []
        self.failures: list[Exception] = []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def reply_to(self, request: dict[str, Any]) -> Reply:
        self.requests.append(request)
        try:
            step = self.script.pop(0)
            return step(request) if callable(step) else step
        except Exception as failure:  # noqa: BLE001 (raised again on the test's thread)
            self.failures.append(failure)
            return "the script failed"


class Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        path = self.path.partition("?")[0]
        dialect = next((speak for end, speak in DIALECTS.items() if path.endswith(end)), None)
        if dialect is None:
            self.send_error(404)
            return
        request = json.loads(body)
        # A request with no tools is housekeeping, such as finding a title for the session.
        reply = self.server.reply_to(request) if request.get("tools") else "ok"
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in dialect(reply, len(self.server.requests)):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass
