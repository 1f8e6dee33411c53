"""Holds the released tests' results to exceptions.toml."""

from pathlib import Path

import tomllib

LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())
SLOW: list[str] = [test for item in LISTED["slow"] for test in item["tests"]]
# Each test that must fail, and words that its failure must hold.
EXPECTED_FAILURES: dict[str, str] = {
    test: item["fails_with"]
    for item in LISTED["corrected"] + LISTED["not_public"]
    for test in item["tests"]
}


def judge(
    results: list[tuple[str, str | None]], expected: dict[str, str], whole: bool
) -> list[str]:
    """What is wrong with each test's failure, or with its lack of one. A name in `expected` also
    stands for that test under any parameters. `whole` says that every part was run."""
    problems, unused = [], set(expected)
    for test, failure in results:
        name = test if test in expected else test.partition("[")[0]
        unused.discard(name)
        if name not in expected:
            if failure is not None:
                problems.append(f"{test} was released, and fails:\n{failure}")
        elif failure is None:
            problems.append(f"{test} passes: take it out of exceptions.toml")
        elif expected[name] not in failure:
            problems.append(f"{test} fails, but not as exceptions.toml says:\n{failure}")
    if whole:
        problems += [f"{name} is in exceptions.toml, but did not run" for name in sorted(unused)]
    return problems
