"""Questions, broadcast, cancel and edit, and hops."""

import asyncio
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from drift_guard import Delivery, Mailbox, Refused, Sent, Unanswered

PATIENCE = 60


def texts(box):
    return [entry.text for entry in box.peek()]


def unanswered(call, *arguments, **keywords):
    with pytest.raises(Unanswered) as caught:
        call(*arguments, **keywords)
    return caught.value


def test_an_answer_reaches_its_asker_and_no_other_mail_does(boxes):
    api, web = boxes["api"], boxes["web"]
    web.send("unrelated", sender="api")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(api.ask, "frozen?", sender="web", timeout=PATIENCE)
        assert api.wait(PATIENCE)
        [question] = api.peek()
        assert question.message.question
        api.reply(question.seq, "yes")
        answer = asking.result()
    assert (answer.sender, answer.text, answer.hops) == ("api", "yes", 1)
    about = answer.message.answers
    assert (about.agent, about.seq, about.text) == ("api", question.seq, "frozen?")
    assert (api.fate(question.seq), web.fate(answer.seq)) == ("delivered", "delivered")
    assert texts(web) == ["unrelated"]


def test_many_questions_are_open_at_once(boxes):
    async def main():
        api = boxes["api"]
        asks = [api.ask_async(f"q{n}", sender="web", timeout=PATIENCE) for n in range(8)]
        answers = asyncio.gather(*asks)
        while len(questions := await api.peek_async()) < 8:
            assert not answers.done()
            await asyncio.sleep(0.01)
        for question in reversed(questions):
            await api.reply_async(question.seq, f"about {question.text}")
        return [answer.text for answer in await answers]

    assert asyncio.run(main()) == [f"about q{n}" for n in range(8)]
    assert boxes["web"].pending == 0


def test_a_question_stays_open_after_a_timeout(boxes):
    api = boxes["api"]
    error = unanswered(api.ask, "frozen?", sender="web", timeout=0, id="q")
    assert (error.reason, error.seq, error.asked_back, error.fate) == ("timed_out", 1, None, None)
    assert "wait_for_answer(1)" in str(error)
    api.reply(1, "yes")
    assert api.ask("frozen?", sender="web", timeout=0, id="q").text == "yes"
    assert api.wait_for_answer(1, 0).text == "yes"
    assert asyncio.run(api.wait_for_answer_async(1, 0)).text == "yes"
    assert api.status().queued == 1


def test_the_answer_to_a_cancelled_ask_is_mail_that_names_the_question(boxes):
    async def main():
        task = asyncio.create_task(boxes["api"].ask_async("frozen?", sender="web"))
        assert await boxes["api"].wait_async(PATIENCE)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    boxes["api"].reply(1, "yes")
    note = '- from api: yes\n  [answers your message 1 to "api": "frozen?"]'
    assert boxes["web"].append_to("").endswith(note)


@pytest.mark.parametrize("store", ["sqlite", "redis", "postgres"], indirect=True)
def test_an_answer_outlives_the_process_that_asked(boxes, store):
    ask = "import drift_guard as d, sys; d.Mailbox('api', store=sys.argv[1]).ask('?', sender='web')"
    with subprocess.Popen([sys.executable, "-c", ask, store]) as asker:
        try:
            assert boxes["api"].wait(PATIENCE)
        finally:
            asker.kill()
    boxes["api"].reply(1, "yes")
    assert Mailbox("api", store=store).wait_for_answer(1, PATIENCE).text == "yes"


def test_agents_that_ask_each_other_do_not_deadlock(boxes):
    def converse(me, other):
        try:
            answer = boxes[other].ask("ready?", sender=me, timeout=PATIENCE)
        except Unanswered as error:
            assert error.reason == "asked_back"
            boxes[me].reply(error.asked_back, f"{me} is")
            return boxes[other].wait_for_answer(error.seq, PATIENCE).text
        # The answer came before this side had seen the other's question.
        boxes[me].reply(1, f"{me} is")
        return answer.text

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(converse, "ab", "ba")) == ["b is", "a is"]


def test_tasks_that_ask_each_other_do_not_deadlock(boxes):
    async def main():
        asking = asyncio.create_task(boxes["b"].ask_async("ready?", sender="a", timeout=PATIENCE))
        assert await boxes["b"].wait_async(PATIENCE)
        await boxes["a"].send_async("and you?", sender="b", question=True)
        with pytest.raises(Unanswered) as caught:
            await asking
        assert caught.value.reason == "asked_back"
        await boxes["a"].reply_async(caught.value.asked_back, "a is")
        resumed = asyncio.create_task(boxes["b"].wait_for_answer_async(caught.value.seq, PATIENCE))
        await boxes["b"].reply_async(caught.value.seq, "b is")
        return [(await it).text for it in (resumed, boxes["a"].wait_for_answer_async(1, PATIENCE))]

    assert asyncio.run(main()) == ["b is", "a is"]


def test_a_wait_that_is_cancelled_as_its_answer_comes_loses_nothing(boxes):
    api, web = boxes["api"], boxes["web"]

    async def cancel_after(seconds):
        seq = api.send("frozen?", sender="web", question=True).seq
        task = asyncio.create_task(api.wait_for_answer_async(seq))
        await asyncio.sleep(0.005)
        api.reply(seq, "yes")
        # It blocks the loop, so that the task cannot get an answer that was taken for it.
        time.sleep(seconds)  # noqa: ASYNC251
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    for seconds in (0, 0.001, 0.01, 0.1):
        asyncio.run(cancel_after(seconds))
        assert web.append_to("").count("- from api: yes") == 1


def test_an_asker_is_told_that_its_question_will_never_be_read(boxes):
    api = boxes["api"]
    api.cancel(api.send("frozen?", sender="web", question=True).seq)
    error = unanswered(api.wait_for_answer, 1, PATIENCE)
    assert (error.reason, error.fate) == ("unread", "cancelled")
    error = unanswered(asyncio.run, api.ask_async("now?", sender="web", ttl=0.05, timeout=PATIENCE))
    assert (error.reason, error.fate) == ("unread", "expired")


@pytest.mark.parametrize(
    ("keywords", "error"),
    [
        ({"sender": None}, TypeError),
        ({"sender": ""}, ValueError),
        ({"sender": "web", "timeout": "soon"}, ValueError),
        ({"sender": "web", "attachments": ["no such file"]}, FileNotFoundError),
    ],
)
def test_a_bad_ask_sends_nothing(boxes, keywords, error):
    with pytest.raises(error):
        boxes["api"].ask("frozen?", **keywords)
    with pytest.raises(error):
        asyncio.run(boxes["api"].ask_async("frozen?", **keywords))
    assert boxes["api"].pending == 0


def test_a_lone_mailbox_cannot_be_asked():
    box = Mailbox()
    with pytest.raises(ValueError):
        box.ask("frozen?", sender="web", timeout=0)
    assert box.pending == 0


@pytest.mark.parametrize(
    ("seq", "error", "words"),
    [
        (7, ValueError, "no message 7"),
        (-1, ValueError, "seq: -1 is out of range"),
        ("1", TypeError, "seq must be an integer"),
    ],
)
def test_an_unknown_number_is_an_error(boxes, seq, error, words):
    api = boxes["api"]
    api.send("hello", sender="web")
    for call in (api.cancel, api.show, api.wait_for_answer):
        with pytest.raises(error, match=words):
            call(seq)
    for call in (api.edit, api.reply):
        with pytest.raises(error, match=words):
            call(seq, "text")
    assert (texts(api), texts(boxes["web"])) == (["hello"], [])


def test_a_broadcast_answers_for_each_recipient(open_boxes, caplog):
    boxes = open_boxes(max_messages=1, overflow="block")
    for name in ("team-a", "team-b", "team-full", "other"):
        boxes[name].send("first")
        if name != "team-full":
            boxes[name].append_to("")
    results = boxes.broadcast("rebase", to="team-*", sender="team-a", id="push")
    assert list(results) == ["team-b", "team-full"]
    assert isinstance(results["team-b"], Sent) and isinstance(results["team-full"], Refused)
    assert "team-full" in caplog.text

    boxes["team-full"].append_to("")
    again = asyncio.run(
        boxes.broadcast_async("rebase", to=["team-?", "*-full"], sender="team-a", id="push")
    )
    assert [sent.duplicate for sent in again.values()] == [True, False]
    assert {name: boxes[name].pending for name in boxes.names()} == {
        "other": 0,
        "team-a": 0,
        "team-b": 1,
        "team-full": 1,
    }


@pytest.mark.parametrize(
    ("to", "error"), [(["api", "nobody"], ValueError), ([], ValueError), (7, TypeError)]
)
def test_a_bad_broadcast_sends_nothing(boxes, to, error):
    boxes["api"].send("first")
    with pytest.raises(error):
        boxes.broadcast("rebase", to=to)
    assert (boxes.names(), texts(boxes["api"])) == (["api"], ["first"])


def test_an_edit_keeps_its_place_and_a_cancel_erases(open_box):
    box = open_box()
    for text in ("prod", "secret", "third"):
        box.send(text)
    events = box.events()
    edited, cancelled = box.edit(1, "staging"), asyncio.run(box.cancel_async(2))
    assert edited and (edited.fate, edited.may_have_been_read) == ("pending", False)
    assert cancelled and cancelled.fate == "cancelled"
    assert [(it.seq, it.text) for it in box.peek()] == [(1, "staging"), (3, "third")]
    assert [it.seq for it in box.peek(1)] == [1]
    assert (box.show(1).edited, box.show(2).text, box.status().cancelled) == (True, None, 1)
    seen = [events.next(PATIENCE) for _ in range(2)]
    assert [(it.fate, it.edited) for it in seen] == [("pending", True), ("cancelled", False)]


def test_a_wrong_argument_is_named():
    with pytest.raises(ValueError, match="invalid limit"):
        Mailbox().peek(-1)
    with pytest.raises(TypeError, match="text must be a string, not bytes"):
        Mailbox().send(b"hello")
    with pytest.raises(TypeError, match="since must be a datetime"):
        Mailbox().log(since=[])


def test_a_change_that_is_too_late_says_so(open_box):
    box = open_box()
    box.send("hello")
    with box.take():
        late = box.cancel(1)
        assert not late and late.fate == "in_flight"
    late = asyncio.run(box.edit_async(1, "bye"))
    assert not late and (late.fate, box.show(1).text) == ("delivered", "hello")


def test_a_bad_edit_changes_nothing(open_box):
    box = open_box()
    box.send("hello")
    with pytest.raises(ValueError):
        box.edit(1, " ")
    with pytest.raises(Refused):
        box.edit(1, "x" * 1_000_000)
    assert texts(box) == ["hello"]


def test_a_cancel_says_that_a_model_may_have_read_the_message(open_box):
    box = open_box()
    box.send("hello")
    with pytest.raises(TimeoutError), Delivery(box) as delivery:
        delivery.take("tools")
        raise TimeoutError
    assert box.cancel(1).may_have_been_read


def test_of_a_cancel_and_a_take_exactly_one_wins(open_box):
    box, start = open_box(), threading.Barrier(2)

    def together(call, argument):
        start.wait(PATIENCE)
        return call(argument)

    with ThreadPoolExecutor() as pool:
        for _ in range(30):
            seq = box.send("hello").seq
            cancelled, read = pool.map(together, (box.cancel, box.append_to), (seq, ""))
            assert bool(cancelled) != ("hello" in read)


@pytest.mark.parametrize("names", ["ab", "abc"])
def test_agents_that_acknowledge_each_other_are_told_of_the_loop(open_boxes, names, caplog):
    boxes, seen = open_boxes(max_hops=3), []
    for turn in range(4):
        sender, reader = (boxes[names[n % len(names)]] for n in (turn, turn + 1))
        sent = reader.send("thanks", sender=sender.name)
        seen.append((sent.hops, sent.looks_like_loop, "loop" in reader.append_to("")))
    assert seen == [(1, False, False), (2, False, False), (3, False, False), (4, True, True)]
    assert caplog.text.count("loop") == 1

    asyncio.run(reader.user_spoke_async())
    assert sender.send("a new task", sender=reader.name).hops == 1


def test_a_delivery_has_the_messages_of_each_block(open_box):
    box = open_box()
    box.send("<stop>", sender="ana", kind="user")
    box.send("main is red", sender="ci")
    with Delivery(box) as delivery:
        blocks = delivery.take("tools")
        assert [block.from_user for block in blocks] == [False, True]
        found = [[(it.seq, it.text) for it in entries] for entries in delivery.entries]
        assert found == [[(2, "main is red")], [(1, "<stop>")]]
        delivery.answered()
        assert delivery.entries == []


def test_a_broadcast_reaches_a_reader_but_not_a_mailbox_that_was_only_looked_at(boxes):
    boxes["api"].append_to("")
    boxes["typo"].peek()
    assert list(boxes.broadcast("rebase")) == ["api"]


def test_an_edit_that_is_too_long_gets_advice_that_works(open_box):
    box = open_box()
    with pytest.raises(Refused, match="cancel the message and send"):
        box.edit(box.send("short").seq, "x" * 20_000)
