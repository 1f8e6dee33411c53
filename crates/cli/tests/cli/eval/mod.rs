//! `drift-guard eval`, on scripted models.

mod combine;
mod failures;
mod input;
mod measures;
mod proxies;
mod resume;
mod solver;
mod wire;

use std::process::Command;

use serde_json::Value;

use crate::sandbox::{Ran, Sandbox};

/// One run, of three requests.
const ONE_RUN: &str = "--tasks 1 --arm no-mail";

fn command(sandbox: &Sandbox, url: &str, flags: &str) -> Command {
    let mut command = sandbox.command(&["eval", "--base-url", url, "--model", "test"]);
    command.args(flags.split_whitespace());
    command
}

fn eval(sandbox: &Sandbox, url: &str, flags: &str) -> Ran {
    Ran::of(&mut command(sandbox, url, flags))
}

fn saved(sandbox: &Sandbox, name: &str) -> String {
    std::fs::read_to_string(sandbox.path("drift-guard-eval").join(name)).unwrap()
}

/// One figure of each row with this mail, in the order of the report.
fn column(report: &Value, mail: &str, pointer: &str) -> Vec<f64> {
    let rows = report["rows"].as_array().unwrap().iter().filter(|row| row["mail"] == mail);
    rows.map(|row| row.pointer(pointer).unwrap().as_f64().unwrap()).collect()
}
