"""Each success that /openapi.json lists, on real mail, which generated requests seldom find."""

import base64
import itertools
import json

import jsonschema_rs
import pytest
import requests
import schemathesis
from machine import TIMEOUT, bearer
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_headers_conformance,
    checks.response_schema_conformance,
]
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1\0\0\0\1\x08\x02\0\0\0").decode()
FILES = [{"name": "test.log", "text": "FAILED"}, {"name": "screen.png", "base64": PNG}]


@pytest.fixture
def schema(url):
    return schemathesis.openapi.from_url(f"{url}/openapi.json")


def test_every_success_fits_the_document(machine, schema, token):
    coder, seen = machine.token("coder", "--take", "coder"), set()

    def call(operation, status=200, *, by=token, query=None, body=None, **path):
        with_body = {} if body is None else {"body": body, "media_type": "application/json"}
        case = schema.find_operation_by_id(operation).Case(
            path_parameters=path, query=query, **with_body
        )
        response = case.call_and_validate(headers=bearer(by), checks=CHECKS)
        assert response.status_code == status, response.text
        seen.add((operation, str(status)))
        return response

    full = {"id": "a", "key": "k", "kind": "user", "urgent": True, "ttl": "1h", "text": "one"}
    for outcome in ("queued", "duplicate"):
        sent = call("send", name="coder", body=full | {"attachments": FILES})
        assert sent.json()["outcome"] == outcome
    call("edit", name="coder", seq=1, body={"text": "one, mended"})
    call("get_message", name="coder", seq=1)
    assert call("get_attachment", name="coder", seq=1, number=1).text == "FAILED"
    call("send", name="coder", body={"text": "two"})
    call("cancel", name="coder", seq=2)
    assert call("get_message", name="coder", seq=2).json()["text"] is None

    question, no_wait = {"text": "which db?", "id": "q"}, {"timeout": "1ms"}
    call("ask", 202, name="coder", query=no_wait, body=question)
    call("get_answer", 202, name="coder", seq=3, query=no_wait)
    call("get_agent", name="coder")
    request = {"messages": [{"role": "user", "content": "go on"}]}
    assert "which db?" in call("inject", name="coder", body=request).text
    call("reply", by=coder, name="coder", seq=3, body={"text": "staging", "attachments": FILES})
    call("get_message", name="ann", seq=1)
    assert call("get_answer", name="coder", seq=3).json()["answer"]["text"] == "staging"
    call("ask", name="coder", body=question)

    assert "next_after" in call("list_agents", query={"limit": 1}).json()
    for operation in ("list_agents", "metrics", "health", "openapi"):
        call(operation)

    listed = {
        (operation["operationId"], status)
        for path in schema.raw_schema["paths"].values()
        for method, operation in path.items()
        if method != "parameters"
        for status in operation["responses"]
        if status.startswith("2")
    }
    assert listed - seen == {("events", "200")}


def test_the_event_stream_fits_the_document_and_resumes(machine, schema, url, token):
    document = schema.raw_schema
    event = {"$ref": "#/components/schemas/Event", "components": document["components"]}

    def read(count, headers, **query):
        with requests.get(
            f"{url}/v1/events", query, headers=bearer(token) | headers, stream=True, timeout=TIMEOUT
        ) as response:
            listed = document["paths"]["/v1/events"]["get"]["responses"][str(response.status_code)]
            assert response.headers["content-type"] in listed["content"]
            data = (line for line in response.iter_lines() if line.startswith(b"data:"))
            events = [json.loads(line[5:]) for line in itertools.islice(data, count)]
        for it in events:
            jsonschema_rs.validate(event, it)
        return events

    for command in ("send coder one --from pm", "edit coder 1 two", "cancel coder 1"):
        machine.run("drift-guard", *command.split())

    events = read(3, {}, **{"from": "start"})
    assert [it["fate"] for it in events] == ["pending", "pending", "cancelled"]
    assert read(2, {"Last-Event-ID": events[0]["position"]}) == events[1:]
