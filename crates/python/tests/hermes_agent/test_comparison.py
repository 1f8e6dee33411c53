"""`drift-guard compare` has only a model of Hermes. This holds it, and the docs, to the real one."""

import json

import bench
import compare
import pytest
from drift_guard import _native
from hermes_session import ROOT, drift_guard


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("comparison"))
        return compare.compare(_native.built_in_scenarios())


def test_compare_prints_the_rows_of_the_real_hermes(real):
    modelled = json.loads(drift_guard("compare", "--json"))["rows"]
    for row, expected in zip(real[0], modelled, strict=True):
        if (row["scenario"], row["mode"]) == ("correction", "drift-guard"):
            # The plugin puts the user's mail in Hermes's marker, which is the longer frame.
            assert row["bytes_injected"] > expected["bytes_injected"]
            expected["bytes_injected"] = row["bytes_injected"]
        assert row == expected


def test_the_docs_show_the_real_table(real):
    assert f"```text\n{real[1]}```" in (ROOT / "docs/hermes.md").read_text()


def test_the_benchmark_reports_each_depth(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["bench.py", "--quick"])
    bench.main()

    rows = capsys.readouterr().out.splitlines()[-3:]
    assert [row.split()[1] for row in rows] == ["1", "100", "10,000"]
