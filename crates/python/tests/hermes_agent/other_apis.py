"""The scripted model, streaming Anthropic Messages and OpenAI Responses as Hermes asks."""

import json

from scripted_model import Handler, Request, ScriptedModel, text_of


class StreamingModel(ScriptedModel):
    def __init__(self):
        super().__init__()
        self._server.RequestHandlerClass = StreamingHandler

    def responses_events(self, body):
        _, response = self._respond("/responses", body)
        items = [{"type": "response.output_item.done", "item": it} for it in response["output"]]
        return [*items, {"type": "response.completed", "response": response}]

    def anthropic_events(self, body):
        reply = self._reply_to(Request(body, list(as_chat(body["messages"]))))
        blocks = [
            {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": name, "input": input}
            for name, input in reply.calls
        ] or [{"type": "text", "text": reply.text}]
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": "msg", "role": "assistant", "content": [], "usage": usage}
        events = [{"type": "message_start", "message": message}]
        for index, block in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_stop", "index": index})
        stop = {"stop_reason": "tool_use" if reply.calls else "end_turn"}
        events.append({"type": "message_delta", "delta": stop, "usage": usage})
        return [*events, {"type": "message_stop"}]


def as_chat(messages):
    """A Chat message for each block, so that a block that splits or joins shows as a change."""
    for message in messages:
        role, content = message["role"], message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if calls := [{"id": block["id"]} for block in blocks if block["type"] == "tool_use"]:
            yield {"role": role, "tool_calls": calls}
            continue
        for block in blocks:
            if block["type"] == "tool_result":
                result = text_of(block["content"])
                yield {"role": "tool", "tool_call_id": block["tool_use_id"], "content": result}
            else:
                yield {"role": role, "content": block["text"]}


class StreamingHandler(Handler):
    def do_POST(self):
        model = self.server.model
        api = {"messages": model.anthropic_events, "responses": model.responses_events}
        stream = api.get(self.path.rpartition("/")[2])
        if stream is None:
            return super().do_POST()
        events = stream(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
