//! Runs every `console` block of the README and the docs, and compares the output.
//!
//! A page's blocks run in order in one shell, with a home, directory and store of their own.
//!
//! - `$ ` starts a command, and `> ` continues it. What follows is its stdout and stderr.
//! - `[..]` matches any text within a line, and a line of `...` any lines.
//! - A command must succeed, unless its output ends with a line such as `[exit 3]`.
//! - `$ cat NAME` of a file that is not there yet makes it, from the output shown.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;

use crate::sandbox::{Running, Sandbox};

#[derive(Default)]
struct Step {
    line: usize,
    command: String,
    expected: String,
}

fn steps(page: &str) -> Vec<Step> {
    let mut steps: Vec<Step> = Vec::new();
    // While in a block: its indentation, and how many steps came before it.
    let mut block: Option<(&str, usize)> = None;
    for (number, line) in (1..).zip(page.lines()) {
        let Some((indent, first)) = block else {
            let indent = line.trim_end().strip_suffix("```console");
            block = indent
                .filter(|indent| indent.trim().is_empty())
                .map(|indent| (indent, steps.len()));
            continue;
        };
        let line = line.strip_prefix(indent).unwrap_or(line);
        if line.trim_end() == "```" {
            block = None;
        } else if let Some(command) = line.strip_prefix("$ ") {
            steps.push(Step { line: number, command: command.into(), ..Step::default() });
        } else {
            let step = steps[first..].last_mut().expect("a console block starts with a command");
            match line.strip_prefix("> ").or((line == ">").then_some("")) {
                Some(more) if step.expected.is_empty() => step.command += &format!("\n{more}"),
                _ => step.expected += &format!("{line}\n"),
            }
        }
    }
    steps
}

/// Returns a report of each command whose output is not as shown.
fn check(name: &str, page: &str) -> Vec<String> {
    let (sandbox, records, steps) = (Sandbox::new(), Sandbox::new(), steps(page));
    // The shell leads its own process group: this ends what the page left in the background.
    let mut script = String::from("trap 'trap \"\" TERM; kill 0' EXIT\n");
    for Step { line, command, expected } in &steps {
        let is_plain =
            |file: &&str| file.chars().all(|c| c.is_alphanumeric() || "~/._-".contains(c));
        if let Some(file) = command.strip_prefix("cat ").filter(is_plain) {
            records.write(&format!("{line}.shown"), expected);
            script += &format!("[ -e {file} ] || cp \"$0/{line}.shown\" {file}\n");
        }
        script += &format!(
            "{{ {command}\n}} >> \"$0/{line}\" 2>&1 || echo \"[exit $?]\" >> \"$0/{line}\"\n"
        );
    }
    let mut shell = sandbox.program("sh");
    shell.arg("-c").arg(script).arg(records.path("")).process_group(0);
    let stderr = Running::of(&mut shell).finish().stderr;

    let matcher = snapbox::Assert::new().normalize_paths(false);
    let mismatches = steps.iter().filter_map(|Step { line, command, expected }| {
        let actual = fs::read_to_string(records.path(&line.to_string()));
        let actual = actual.unwrap_or_else(|_| format!("[never ran] {stderr}"));
        // No wildcard may stand for a failure.
        let ending =
            |output: &str| output.trim_end().rsplit_once("[exit ").map(|(_, code)| code.to_owned());
        if actual.starts_with("[never ran]") || ending(&actual) != ending(expected) {
            return Some(format!("{name}:{line}: $ {command}\n{actual}"));
        }
        let compared = matcher.try_eq(None, actual.trim_end().into(), expected.trim_end().into());
        compared.err().map(|difference| format!("{name}:{line}: $ {command}\n{difference}"))
    });
    mismatches.collect()
}

#[test]
fn every_console_block_does_what_it_shows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let files = [root.clone(), root.join("docs")]
        .into_iter()
        .flat_map(|folder| fs::read_dir(folder).unwrap());
    let pages = files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|end| end == "md"));
    let (mut commands, mut mismatches) = (0, Vec::new());
    for path in pages {
        let page = fs::read_to_string(&path).unwrap();
        commands += steps(&page).len();
        mismatches.extend(check(&path.strip_prefix(&root).unwrap().to_string_lossy(), &page));
    }
    assert!(commands > 0);
    assert!(mismatches.is_empty(), "\n{}", mismatches.join("\n"));
}

#[test]
fn a_wrong_block_is_caught() {
    let page =
        "```console\n$ echo a\nb\n$ false\n...\n$ echo a \\\n> b; (exit 3)\na [..]\n[exit 3]\n```";
    let places: Vec<String> = check("p", page).iter().map(|report| report[..3].into()).collect();
    assert_eq!(places, ["p:2", "p:4"]);
}
