import pytest
from exceptions import judge


@pytest.mark.parametrize(
    ("results", "problem"),
    [
        ([("listed[a]", "got 0"), ("other", None)], None),
        ([("listed", "got 0"), ("other", "broken")], "other was released, and fails"),
        ([("listed[a]", "got 0"), ("listed[b]", None)], "listed[b] passes"),
        ([("listed", "crashed")], "listed fails, but not as"),
        ([("other", None)], "listed is in exceptions.toml, but did not run"),
    ],
)
def test_only_the_listed_failure_is_excused(results, problem):
    problems = judge(results, {"listed": "got 0"}, whole=True)
    assert [it.startswith(problem) for it in problems] == ([True] if problem else [])
