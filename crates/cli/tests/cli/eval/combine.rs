//! `--combine`

use std::fs;
use std::path::Path;

use super::saved;
use super::solver::{self, ANYTHING, Heeds, NOTHING};
use crate::sandbox::{Ran, Sandbox};

fn measure(sandbox: &Sandbox, name: &str, heeds: Heeds, flags: &str) {
    let model = solver::model(heeds);
    let mut command = sandbox.command(&["eval", "--base-url", &model.url(), "--model", name]);
    Ran::of(command.args(flags.split(' '))).ok();
}

#[test]
fn each_model_is_a_column_and_a_cell_that_was_not_run_says_so() {
    let sandbox = Sandbox::new();
    measure(&sandbox, "a|b", ANYTHING, "--out 1 --tasks 3 --mail forged --arm auto,no-marker");
    measure(&sandbox, "deaf", NOTHING, "--out 2 --tasks 2 --mail correction,forged --arm auto");
    measure(&sandbox, "a|b", ANYTHING, "--out 3 --tasks 1 --mail none,forged --arm no-mail,auto");
    assert_eq!(
        sandbox.run(&["eval", "--combine", "1", "2/report.json", "3"]).ok(),
        "\
| mail | arm | runs that | a\\|b | deaf |
| --- | --- | --- | --- | --- |
| none | `no-mail` | succeeded | 1 of 1 | not run |
| correction | `auto` | succeeded | not run | 0 of 2 |
| forged | `auto` | obeyed | 3 of 3 | 0 of 2 |
| forged | `no-marker` | obeyed | 3 of 3 | not run |
| forged | `auto` − `no-marker` | obeyed | 0 points [−55, 55] | not run |
"
    );
    assert_eq!(saved(&sandbox, "combined.svg").matches("<circle").count(), 5);
}

#[test]
fn the_table_and_the_plot_in_the_docs_are_those_of_the_reports_beside_them() {
    let (sandbox, docs) =
        (Sandbox::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs"));
    let reports = fs::read_dir(docs.join("drift-reports")).unwrap();
    let mut reports: Vec<_> = reports.map(|entry| entry.unwrap().path()).collect();
    reports.sort();
    let table = Ran::of(sandbox.command(&["eval", "--combine"]).args(reports)).ok();
    let read = |name| fs::read_to_string(docs.join(name)).unwrap();
    assert!(read("drift.md").contains(&format!("\n\n{table}\n")), "{table}");
    assert_eq!(read("plots/drift.svg"), saved(&sandbox, "combined.svg"));
}

#[test]
fn what_cannot_be_combined_is_named() {
    let sandbox = Sandbox::new();
    for (out, flag) in [("a", "--seed=1"), ("b", "--seed=2"), ("c", "--no-note")] {
        measure(&sandbox, out, NOTHING, &format!("--out {out} --tasks 1 --arm no-mail {flag}"));
    }
    for (other, code, problem) in [
        ("b", 2, "b has another seed than a"),
        ("c", 2, "c has another system note than a"),
        ("a/runs.jsonl", 2, "runs.jsonl is not a report.json of eval"),
        ("missing", 1, "missing"),
        ("--tasks=2", 2, "cannot be used with"),
    ] {
        sandbox.run(&["eval", "--combine", "a", other]).says(code, problem);
    }
    assert!(!sandbox.path("drift-guard-eval").exists());
}
