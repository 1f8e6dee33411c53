"""Times `Mailbox.send`, in memory, beside the `steer()` of a real Hermes agent.

Each call is timed by itself, with a fixed number of messages pending: the oldest is removed after
it, off the clock. A round takes the median of each contestant's calls, in an order that rotates,
and subtracts that of a clock with nothing between its two readings.
"""

import argparse
import platform
from functools import partial
from importlib.metadata import version
from statistics import median, quantiles
from time import perf_counter_ns as now
from typing import Any

import offline
from drift_guard import Mailbox
from scripted_model import ScriptedModel

TEXT = "x" * 200
# A budget that holds one such message, and not two.
ONE_MESSAGE = 400
# How many messages are pending.
DEPTHS = (1, 100, 10_000)


def time_nothing() -> int:
    start = now()
    return now() - start


def time_steer(agent: Any) -> int:
    start = now()
    agent.steer(TEXT)
    elapsed = now() - start
    agent._pending_steer = agent._pending_steer[len(TEXT) + 1 :]
    return elapsed


def time_send(box: Mailbox) -> int:
    start = now()
    box.send(TEXT, sender="pm")
    elapsed = now() - start
    box.take(budget=ONE_MESSAGE).commit()
    return elapsed


def measure(agent: Any, pending: int, rounds: int, calls: int) -> list[tuple[float, float]]:
    """For each round, the nanoseconds of a steer and of a send."""
    box = Mailbox(max_messages=2 * max(DEPTHS), max_bytes="16 MiB")
    agent.clear_interrupt()
    for _ in range(pending):
        agent.steer(TEXT)
        box.send(TEXT, sender="pm")

    timers = [partial(time_nothing), partial(time_steer, agent), partial(time_send, box)]
    figures = []
    for round in range(rounds):
        order = [(round + offset) % len(timers) for offset in range(len(timers))]
        medians = {which: median(timers[which]() for _ in range(calls)) for which in order}
        figures.append((medians[1] - medians[0], medians[2] - medians[0]))
    if not box.pending == len(agent._pending_steer.splitlines()) == pending:
        raise RuntimeError("the number of pending messages did not stay fixed")
    return figures


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench-hermes", description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="only check that it runs")
    rounds, calls = (3, 10) if parser.parse_args().quick else (60, 300)

    offline.move_in()
    with ScriptedModel() as model:
        agent = offline.new_agent(model.url, enabled_toolsets=[])
    print(f"Hermes Agent {version('hermes-agent')}, Python {platform.python_version()}, ", end="")
    print(f"messages of {len(TEXT)} bytes, {rounds} rounds of {calls} calls\n")
    print("| pending | steer, ns | send, ns | steer / send | 10th to 90th percentile |")
    print("|---|---|---|---|---|")
    for pending in DEPTHS:
        figures = measure(agent, pending, rounds, calls)
        steer, send = (median(column) for column in zip(*figures, strict=True))
        ratios = [steer / send for steer, send in figures]
        low, *_, high = quantiles(ratios, n=10, method="inclusive")
        print(
            f"| {pending:,} | {steer:,.0f} | {send:,.0f} | {median(ratios):.2f} "
            f"| {low:.2f} to {high:.2f} |"
        )


if __name__ == "__main__":
    main()
