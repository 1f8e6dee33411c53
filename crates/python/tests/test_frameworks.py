"""What every adapter promises, checked on the requests that a real framework sends."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from drift_guard import Mailboxes
from scripted_model import answer, call, fail

MAIL = "use the staging db"
APPENDIX = f"\n[drift-guard site=tool_result_appendix]\n- from pm: {MAIL}"
PATIENCE = 120


class Agent:
    """A driver whose tool runs `during[key]`, if there is one, before it answers."""

    def __init__(self, driver_class, url, store, guarded, settings):
        self.during = {}
        self.boxes = Mailboxes(store=store, **settings)
        self.box = self.boxes["one"]
        boxes = self.boxes if guarded else None
        self.driver = driver_class(url, self.lookup, boxes, store, settings)

    def lookup(self, key):
        self.during.pop(key, lambda: None)()
        return f"value of {key}"

    def send(self, text=MAIL, sender="pm", **fields):
        return self.box.send(text, sender=sender, **fields)

    def run(self, prompt="do the task", conversation="one"):
        return self.driver.run(conversation, prompt)


@pytest.fixture
def start(driver_class, store, model):
    agents = []

    def start(guarded=True, **settings):
        agents.append(Agent(driver_class, model.url, store, guarded, settings))
        return agents[-1]

    yield start
    for agent in agents:
        agent.driver.close()


def assert_each_extends_the_last(requests):
    for earlier, later in pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages


def conversation_of(request):
    return [turn for turn in request.turns if turn[0] not in ("system", "developer")]


def test_mail_adds_no_call_and_changes_nothing_else(start, model):
    steps = call("a"), call("b"), call("c"), answer()
    plain = model.script(*steps)
    start(guarded=False).run()

    mailed, agent = model.script(*steps), start()
    agent.during["b"] = agent.send
    assert agent.run() == "done"

    assert len(plain.requests) == 4
    assert mailed.counts(MAIL) == [0, 0, 1, 1]
    assert mailed.requests[2].turns[-1] == ("tool", "value of b" + APPENDIX)
    for without, request in zip(plain.requests, mailed.requests, strict=True):
        unmailed = [(role, text.replace(APPENDIX, "")) for role, text in conversation_of(request)]
        assert unmailed == conversation_of(without)
    assert_each_extends_the_last(mailed.requests)
    status = agent.box.status()
    assert (status.delivered, status.pending, status.in_flight) == (1, 0, 0)


def test_a_peer_follows_the_last_result_and_the_user_speaks_after_it(start, model):
    script, agent = model.script(call("a", "b"), call("c"), answer()), start()
    agent.during["a"] = lambda: (agent.send("stop at noon", "ana", kind="user"), agent.send())
    agent.run()

    *before, (role, text) = script.requests[1].turns
    if agent.driver.has_sites:
        assert before[-2:] == [("tool", "value of a"), ("tool", "value of b" + APPENDIX)]
        assert role == "user" and "stop at noon" in text
    else:
        assert before[-1] == ("tool", "value of a")
        assert text.startswith("value of b" + APPENDIX) and "stop at noon" in text
    assert script.counts(MAIL) == script.counts("stop at noon") == [0, 1, 1]
    assert_each_extends_the_last(script.requests)


def test_mail_at_every_step_stays_where_it_was_put(start, model):
    script, agent = model.script(call("a"), call("b"), answer()), start()
    agent.send("letter 0")
    agent.during["a"] = lambda: agent.send("letter 1", kind="user")
    agent.during["b"] = lambda: agent.send("letter 2")
    agent.run()

    assert [script.counts(f"letter {n}") for n in range(3)] == [[1, 1, 1], [0, 1, 1], [0, 0, 1]]
    assert_each_extends_the_last(script.requests)
    assert agent.box.status().delivered == 3


def test_the_policy_can_move_mail_out_of_the_tool_result(start, model):
    script, agent = model.script(call("a"), answer()), start(site="system_reminder")
    agent.during["a"] = agent.send
    agent.run()

    result, (role, text) = script.requests[1].turns[-2:]
    if agent.driver.has_sites:
        assert result == ("tool", "value of a")
        assert role != "tool" and "site=system_reminder" in text and MAIL in text
    else:
        assert (role, text) == ("tool", "value of a" + APPENDIX)


def test_mail_during_the_last_call_is_kept_for_the_next_run(start, model):
    agent = start()
    script = model.script(call("a"), answer(during=agent.send), call("b"), answer())
    agent.run()
    assert (len(script.requests), agent.box.pending) == (2, 1)

    agent.run("now the next task")
    assert script.counts(MAIL) == [0, 0, 1, 1]
    assert MAIL in script.requests[2].turns[-1][1]
    assert_each_extends_the_last(script.requests[0 if agent.driver.keeps_history else 2 :])


def test_a_later_run_neither_repeats_nor_forgets_mail(start, model):
    script, agent = model.script(call("a"), answer(), answer()), start()
    agent.during["a"] = agent.send
    agent.run()
    agent.run("now the next task")

    assert script.counts(MAIL) == [0, 1, 1 if agent.driver.keeps_history else 0]


def test_a_failed_model_call_loses_nothing(start, model):
    script, agent = model.script(call("a"), fail(), call("b"), answer()), start()
    agent.during["a"] = agent.send
    with pytest.raises(Exception, match="scripted failure"):
        agent.run()
    agent.run("try again")

    assert script.counts(MAIL) == [0, 1, 1, 1]
    assert agent.box.status().delivered == 1


def test_two_concurrent_runs_do_not_cross(start, model):
    agent, both_have_sent = start(), threading.Barrier(2)

    def send_to(name):
        agent.boxes[name].send(f"mail for {name}")
        both_have_sent.wait(PATIENCE)

    scripts = {}
    for name in ("left", "right"):
        scripts[name] = model.script(call(name), call("more"), answer(), match=f"task {name}")
        agent.during[name] = lambda name=name: send_to(name)
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda name: agent.run(f"task {name}", name), scripts)) == ["done"] * 2

    for name, script in scripts.items():
        assert script.counts(f"mail for {name}") == script.counts("mail for") == [0, 1, 1]


def test_leftover_return_hands_the_mail_to_the_caller(start, model):
    agent = start(leftover="return")
    script = model.script(answer(during=agent.send), answer())
    agent.run()

    assert [message.text for message in agent.box.end_run().returned] == [MAIL]
    agent.run("now the next task")
    assert script.counts(MAIL) == [0, 0]


def test_leftover_wake_takes_more_turns_up_to_its_limit(start, model):
    agent = start(leftover="wake", max_wakes=2)
    replies = [answer(f"answer {n}", lambda n=n: agent.send(f"letter {n}")) for n in range(3)]
    script = model.script(*replies)
    result = agent.run()
    while not agent.driver.wakes and (batch := agent.box.end_run().wake):
        with batch:
            result = agent.run(batch.text)

    assert result == "answer 2"
    assert [request.count(f"letter {n}") for n, request in enumerate(script.requests[1:])] == [1, 1]
    status = agent.box.status()
    assert (status.wakes, status.delivered, status.pending) == (2, 2, 1)
