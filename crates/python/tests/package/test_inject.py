import copy
import json

import pytest
from anthropic.types import ToolUseBlock
from drift_guard import Attachment, Delivery, Mailbox
from openai.types.chat import ChatCompletionMessage
from scripted_model import PNG

PEER = "\n[drift-guard site=tool_result_appendix]\n- from pm: hurry"
USER = "[drift-guard site=pending_user]\n- from ana (user): stop"
CALL = {"id": "1", "type": "function", "function": {"name": "query", "arguments": "{}"}}
CHAT = [
    {"role": "user", "content": "go"},
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "1", "content": "3 rows"},
]
CHAT_WITH_MAIL = [
    *CHAT[:2],
    {"role": "tool", "tool_call_id": "1", "content": "3 rows" + PEER},
    {"role": "user", "content": USER},
]


def with_mail(box):
    box.send("hurry", sender="pm")
    box.send("stop", sender="ana", kind="user")
    return box


def test_a_request_is_copied_with_its_mail(open_box):
    box = with_mail(open_box())
    request = {"model": "m", "messages": copy.deepcopy(CHAT), "response_format": dict}
    injected = box.inject(request)

    assert injected == {**request, "messages": CHAT_WITH_MAIL}
    assert request["messages"] == CHAT
    assert box.inject(request) is request
    assert box.status().delivered == 2


def test_an_sdks_own_objects_stay_in_the_list():
    answer = ChatCompletionMessage(role="assistant", tool_calls=[CALL])
    injected = with_mail(Mailbox()).inject([CHAT[0], answer, CHAT[2]])
    assert injected[1] is answer and injected[2:] == CHAT_WITH_MAIL[2:]


def test_anthropics_user_mail_follows_the_results_in_their_message():
    result = {"type": "tool_result", "tool_use_id": "1", "content": "3 rows"}
    use = ToolUseBlock(type="tool_use", id="1", name="query", input={})
    messages = [{"role": "assistant", "content": [use]}, {"role": "user", "content": [result]}]
    assert with_mail(Mailbox()).inject(messages)[1]["content"] == [
        {**result, "content": "3 rows" + PEER},
        {"type": "text", "text": USER},
    ]


def test_json_text_keeps_its_other_bytes():
    text = '{"seed":  1e3, "messages": ' + json.dumps(CHAT) + "}"
    injected = with_mail(Mailbox()).inject(text, format="openai-chat")
    assert injected.startswith('{"seed":  1e3, ')
    assert json.loads(injected)["messages"] == CHAT_WITH_MAIL


def test_mail_waits_when_there_is_no_place_for_it():
    box = with_mail(Mailbox())
    assert box.inject(CHAT[:2]) == CHAT[:2]
    for bad in ["{", {"messages": [7]}, {"prompt": "hi"}]:
        with pytest.raises(ValueError, match="JSON|malformed"):
            box.inject(bad)
    with pytest.raises(ValueError, match="anthropic"):
        box.inject(CHAT, format="antropic")
    assert box.pending == 2


def test_bedrock_gets_an_images_own_bytes_once_after_a_failed_request():
    box, messages = Mailbox(), [{"role": "user", "content": [{"text": "go"}]}]
    box.send("see", sender="pm", attachments=Attachment("shot.png", PNG))
    delivery = Delivery(box)
    first = delivery.before(messages)
    assert first[0]["content"][3] == {"image": {"format": "png", "source": {"bytes": PNG}}}
    delivery.failed()
    assert len(delivery.before(first)[0]["content"]) == 4


def test_geminis_lone_part_stays_the_callers_own_object():
    box, part = Mailbox(), {"inline_data": {"mime_type": "image/png", "data": PNG}}
    box.send("stop", sender="ana", kind="user")
    contents = box.inject({"contents": part})["contents"]
    assert contents[0] is part and contents[1:] == [{"text": USER}]
