"""What idle asyncio waiters cost, and how soon one of them wakes.

Each row has a fresh store and a fresh process, in which every mailbox has a task in `wait_async`.
Threads and connections are the most that were seen. Another process then sends, in turn, to one
of the mailboxes and to the peer: a blocked XREAD in redis-py, or a LISTEN in asyncpg, on the same
loop. A wake is timed from just before the send until the waiting task runs again.
"""

import argparse
import asyncio
import multiprocessing
import platform
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from importlib.metadata import version
from multiprocessing.connection import Connection
from statistics import median, quantiles

import asyncpg
import psutil
import redis
import redis.asyncio
import servers
from drift_guard import Mailbox, Mailboxes

STORES = {"sqlite": servers.sqlite, "redis": servers.redis, "postgres": servers.postgres}
TEXT = "x" * 200
PEER = "peer"
# Long enough for the receiver to be blocked before each send.
PAUSE = 0.01
PATIENCE = 60
SPAWN = multiprocessing.get_context("spawn")


@dataclass(frozen=True)
class Plan:
    kind: str
    location: str
    one_registry: bool
    waiters: int
    idle_seconds: float
    wakes: int


@dataclass
class Figures:
    start_seconds: float = 0
    core_share: float = 0
    threads: int = 0
    connections: int = 0
    errors: int = 0
    # In seconds.
    ours: list[float] = field(default_factory=list)
    peer: list[float] = field(default_factory=list)


async def send_on_demand(plan: Plan, orders: Connection) -> None:
    """For each name that it is given, sends, and answers with the time at which it began."""
    boxes = Mailboxes(store=plan.location)
    stream = redis.Redis.from_url(plan.location) if plan.kind == "redis" else None
    database = await asyncpg.connect(plan.location) if plan.kind == "postgres" else None
    while name := orders.recv():
        time.sleep(PAUSE)  # noqa: ASYNC251 (the loop has nothing else to do)
        start = time.monotonic()
        if name != PEER:
            boxes[name].send(TEXT)
        elif stream:
            stream.xadd(PEER, {"text": TEXT})
        elif database:
            await database.execute(f"NOTIFY {PEER}, '{TEXT}'")
        orders.send(start)


def sender(plan: Plan, orders: Connection) -> None:
    asyncio.run(send_on_demand(plan, orders))


async def peer_of(plan: Plan) -> Callable[[], Awaitable[object]] | None:
    """A call that waits for the peer's next message."""
    if plan.kind == "redis":
        client, last = redis.asyncio.Redis.from_url(plan.location), "0"

        async def read() -> None:
            nonlocal last
            await client.xread({PEER: last}, block=0)
            last = "$"

        return read
    if plan.kind == "postgres":
        arrived: asyncio.Queue[object] = asyncio.Queue()
        database = await asyncpg.connect(plan.location)
        await database.add_listener(PEER, lambda *notice: arrived.put_nowait(notice))

        async def notified() -> None:
            # Naming the connection here also keeps it from being collected.
            if database.is_closed():
                raise RuntimeError("the peer has lost its connection")
            await arrived.get()

        return notified
    return None


async def time_after(wait: Awaitable[object]) -> float:
    await wait
    return time.monotonic()


async def measure(plan: Plan, orders: Connection) -> Figures:
    figures, process = Figures(), psutil.Process()

    def sample() -> None:
        files = sum(file.path == plan.location for file in process.open_files())
        figures.connections = max(figures.connections, files + len(process.net_connections("tcp")))
        figures.threads = max(figures.threads, process.num_threads())

    start, registry = time.monotonic(), Mailboxes(store=plan.location)
    names = [f"chat-{number}" for number in range(plan.waiters)]
    boxes = [registry[n] if plan.one_registry else Mailbox(n, store=plan.location) for n in names]
    waits = [asyncio.create_task(time_after(box.wait_async())) for box in boxes]
    # Waits have their first look in the order of their arrival.
    last = asyncio.create_task(boxes[0].wait_async(0))
    while not (await asyncio.wait([last], timeout=0.1))[0]:
        sample()
    figures.start_seconds = time.monotonic() - start
    await asyncio.sleep(1)

    start, used = time.monotonic(), time.process_time()
    await asyncio.sleep(plan.idle_seconds)
    figures.core_share = (time.process_time() - used) / (time.monotonic() - start)
    sample()

    peer = await peer_of(plan)
    # The first round opens the sender's connections, and is not counted.
    for round in range(plan.wakes + 1):
        number = round * 7919 % plan.waiters
        orders.send(names[number])
        figures.ours.append(await asyncio.wait_for(waits[number], PATIENCE) - orders.recv())
        if len(boxes[number].drain()) != 1:
            raise RuntimeError("a waiter woke without its message")
        waits[number] = asyncio.create_task(time_after(boxes[number].wait_async()))
        if peer:
            orders.send(PEER)
            figures.peer.append(
                await asyncio.wait_for(time_after(peer()), PATIENCE) - orders.recv()
            )
    del figures.ours[:1], figures.peer[:1]
    figures.threads = max(figures.threads, process.num_threads())
    figures.errors = sum(wait.done() for wait in waits)
    return figures


def waiter(plan: Plan, orders: Connection) -> Figures:
    return asyncio.run(measure(plan, orders))


def row(plan: Plan) -> str:
    ours, theirs = SPAWN.Pipe()
    sending = SPAWN.Process(target=sender, args=(plan, theirs), daemon=True)
    sending.start()
    with ProcessPoolExecutor(1, SPAWN) as pool:
        figures = pool.submit(waiter, plan, ours).result()
    ours.send(None)
    sending.join()

    wake, slow = median(figures.ours), quantiles(figures.ours, n=100, method="inclusive")[98]
    ratio = wake / median(figures.peer) if figures.peer else None
    cells = [
        plan.kind,
        "one `Mailboxes`" if plan.one_registry else "a `Mailbox` each",
        f"{figures.start_seconds:.1f}",
        f"{figures.core_share:.2%}",
        f"{figures.threads} | {figures.connections} | {figures.errors}",
        f"{wake * 1e3:.2f} | {slow * 1e3:.2f}",
        f"{median(figures.peer) * 1e3:.2f} | {ratio:.1f}" if ratio else " | ",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser("scripts/bench-waiters", description=__doc__.splitlines()[0])
    parser.add_argument("--store", action="append", choices=STORES, help="default: all")
    parser.add_argument("--waiters", type=int, default=10_000)
    parser.add_argument("--idle", type=float, default=15, help="seconds over which CPU is measured")
    parser.add_argument("--wakes", type=int, default=200)
    given = parser.parse_args()
    if given.waiters < 1 or given.wakes < 2 or given.idle <= 0:
        parser.error("it needs a waiter, two wakes and some idle time")

    print(
        f"{given.waiters:,} waiters, idle for {given.idle:g} s, then {given.wakes} wakes; ", end=""
    )
    print(f"Python {platform.python_version()}, redis-py {version('redis')}, ", end="")
    print(f"asyncpg {version('asyncpg')}\n")
    print(
        "| store | handles | start, s | idle, of a core | threads | connections | errors "
        "| wake, median ms | wake, p99 ms | bare wait, median ms | wake ÷ bare wait |"
    )
    print("|---" * 11 + "|")
    for kind in given.store or STORES:
        for one_registry in (True, False):
            with STORES[kind]() as location:
                plan = Plan(kind, location, one_registry, given.waiters, given.idle, given.wakes)
                print(row(plan), flush=True)


if __name__ == "__main__":
    main()
