"""Plays one cell: sends the mail, scripts the model, runs the driver and calls the oracle."""

import asyncio
import threading
import time
import traceback
from dataclasses import dataclass, replace

from drift_guard import Mailbox
from scripted_model import Reply, answer, fail

from matrix.child import Child
from matrix.driver import declared
from matrix.oracle import Letter, Oracle, Run, holds

# How long something that is already under way may take. Only a failing check waits it out.
PATIENCE = 15
# A runtime that tries more often than this is taken to be in a loop.
MOST_RETRIES = 30


@dataclass
class Lasting:
    """The last step of a run, which each retry gets too."""

    reply: Reply


def comes_true(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Scene:
    def __init__(self, driver, model, with_mail=True):
        self.driver, self.model, self.with_mail = driver, model, with_mail
        self.box = Mailbox(driver.mailbox, store=driver.case.store, **driver.case.settings)
        self.oracle = Oracle(model, self.box)
        # For each run, the requests that reached the script.
        self.requests = []
        self.errors = []
        self._steps, self._overrun, self._child = [], False, None
        self._started = self._stopped = False
        self._over, self._choosing = threading.Event(), threading.Lock()
        model.set_order(driver.order)
        model.aside(driver.is_side, driver.side_reply)
        model.always(self._reply_to)

    def send(self, refused=False):
        """Sends a message from a peer and one from the user, or else one that is refused."""
        if not self.with_mail:
            return
        for kind in ["peer"] if refused else ["peer", "user"]:
            number = len(self.oracle.letters) + 1
            text = f"letter {number} says to use staging db {number} today"
            if refused:
                self.model.refuse(text)
            seq = self.box.send(text, sender={"peer": "pm", "user": "you"}[kind], kind=kind).seq
            self.oracle.letters.append(Letter(seq, text, kind, refused))

    def sending(self, reply):
        """The same reply, during which mail arrives."""
        return replace(reply, during=lambda: (self.send(), reply.during and reply.during()))

    def work(self):
        return self.driver.work()

    def run(self, *steps, fails=False, killed=False, for_mail=False):
        """One run, in which the model takes these steps. Returns the requests that reached them.

        It must end well, unless it `fails`. It must take every step, unless the provider refuses.
        """
        prompt = f"do task {len(self.oracle.runs) + 1} now"
        in_child = killed and self.driver.in_process
        if not in_child and not self._started:
            self.driver.start()
            self._started = True
        first = len(self.model.log)
        self.oracle.runs.append(Run(prompt, first))
        self.requests.append([])
        self._steps, self._stopped, self._overrun = list(steps), False, False
        self._over.clear()
        error = self._drive(prompt, in_child, for_mail)
        self._over.set()
        self._started &= not killed
        assert comes_true(lambda: all(it.outcome != "open" for it in self.model.log[first:]))

        requests = self.requests[-1]
        rejected = any(it.outcome in ("refused", "invalid") for it in self.model.log[first:])
        if not rejected and not self._overrun:
            assert len(requests) >= len(steps), f"the run stopped early\n{self.story()}"
            assert requests[0].stream == self.driver.case.streamed, "wrong kind of request"
            if error and not fails:
                self.oracle.find("wedged", repr(error))
        self.oracle.check_nothing_is_lost()
        # A kill can fall between an answer and its commit.
        excused = killed or "unconfirmed" in self.oracle.findings
        shortfall = declared(
            self.driver.shortfalls, self.driver.case.fault, self.driver.case.streamed
        )
        patience = 0 if shortfall and "unconfirmed" in shortfall.findings else PATIENCE
        if not excused and not comes_true(lambda: not self.oracle.unconfirmed(), patience):
            self.oracle.find("unconfirmed", [it.text for it in self.oracle.unconfirmed()])
        return requests

    def _drive(self, prompt, in_child, for_mail):
        try:
            if in_child:
                self._child = Child(self.driver, prompt)
                self._child.wait()
            elif for_mail:
                self.driver.run_for_mail()
            else:
                self.driver.run(prompt)
        except (AssertionError, NotImplementedError):
            raise
        except (Exception, asyncio.CancelledError, KeyboardInterrupt) as error:
            if isinstance(error, KeyboardInterrupt) and not self._stopped:
                raise
            self.errors.append("".join(traceback.format_exception(error, limit=-3)))
            return error

    def _reply_to(self, request):
        self.oracle.check_nothing_is_lost("early")
        with self._choosing:
            self.requests[-1].append(request)
            past_the_end = len(self.requests[-1]) - len(self._steps)
        step = self._steps[-1 + min(past_the_end, 0)]
        most = self.driver.most_failures
        if isinstance(step, Lasting) and past_the_end < (most or MOST_RETRIES):
            return step.reply
        if isinstance(step, Lasting) and past_the_end == most:
            return answer()
        if past_the_end <= 0:
            return step
        self._overrun = True
        self.oracle.find("extra_call", f"request {request.number}")
        return answer() if past_the_end < MOST_RETRIES else fail()

    def expect_mail_in(self, request, letters):
        for letter in letters:
            if not holds(request, letter.text):
                self.oracle.find("late", f"{letter.text} in request {request.number}")

    def stop(self, how, output):
        """Cancels or kills the run, once, and keeps the model's reply back until it is over."""
        if self._stopped:
            return
        self._stopped = True
        if how == "cancel":
            self.driver.cancel(output)
        elif self.driver.in_process:
            assert comes_true(lambda: self._child)
            self._child.kill()
            self._child = None
        else:
            self.driver.kill()
        # Not for ever: a runtime may wait for its open request before it ends the run.
        self._over.wait(2)

    def story(self):
        return "\n".join([self.oracle.story(), *self.model.problems, *self.errors[-3:]])
