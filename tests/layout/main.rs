//! Crates and files import each other only as the architecture allows.

mod imports;
mod python;
mod rust;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

/// The directories in `crates/`. A crate may depend only on those in rows above its own.
const ROWS: &[&[&str]] = &[
    &["drift-guard-core"],
    &["system"],
    // Side by side, so that an adapter never brings a database with it.
    &["store", "adapters"],
    &["host"],
    &["server", "lab", "node"],
    &["cli"],
    // The Python package ships the command.
    &["python"],
    &["testkit"],
];

/// The files in adapters that list the runtimes: for export, by name, and with their samples.
const MAY_NAME_RUNTIMES: &[&str] = &["lib.rs", "by_name.rs", "conformance/built_in.rs"];

fn crates() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join("crates")
}

/// The row of the crate in `directory`, unless that is outside `crates/`.
fn row(directory: &Path) -> Option<usize> {
    let name = directory.strip_prefix(crates()).ok()?.to_str().unwrap();
    let row = ROWS.iter().position(|row| row.contains(&name));
    Some(row.unwrap_or_else(|| panic!("crates/{name} has no row (add it to ROWS)")))
}

#[test]
fn a_crate_depends_only_on_rows_above_it() {
    let mut cargo = Command::new(env!("CARGO"));
    let output = cargo.args(["metadata", "--format-version=1", "--no-deps"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();

    let mut checked = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let Some(own_row) = row(manifest.parent().unwrap()) else { continue };
        for dependency in package["dependencies"].as_array().unwrap() {
            if let Some(path) = dependency["path"].as_str().filter(|_| dependency["kind"] != "dev")
            {
                let is_above = row(path.as_ref()).is_some_and(|row| row < own_row);
                assert!(is_above, "{} must not depend on {}", package["name"], dependency["name"]);
                checked += 1;
            }
        }
    }
    assert!(checked > 0);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let rust = ["system", "adapters", "host", "server", "lab", "cli", "python", "node"]
        .map(|name| (name, rust::imports(&crates().join(name).join("src"))));
    let python = ("drift_guard", python::imports(&crates().join("python/python/drift_guard")));

    let mut circles = Vec::new();
    for (name, imports) in rust.into_iter().chain([python]) {
        assert!(imports.pairs().next().is_some(), "no imports were found in {name}");
        circles.extend(imports.circles().iter().map(|circle| format!("{name}: {circle}")));
    }
    assert!(circles.is_empty(), "these files import each other:\n{}", circles.join("\n"));
}

#[test]
fn generic_code_in_adapters_names_no_runtime() {
    let imports = rust::imports(&crates().join("adapters/src"));
    let (allowed, others): (Vec<_>, Vec<_>) = imports
        .pairs()
        .filter(|(from, to)| !from.starts_with("runtimes") && to.starts_with("runtimes"))
        .partition(|(from, _)| MAY_NAME_RUNTIMES.iter().any(|file| from == &Path::new(file)));
    assert!(!allowed.is_empty());
    assert!(others.is_empty(), "the first of each pair imports the second: {others:#?}");
}

fn circles_in(read: fn(&Path) -> imports::Imports, files: &[(&str, &str)]) -> Vec<String> {
    let directory = tempfile::tempdir().unwrap();
    let package = directory.path().join("package");
    for (name, text) in files {
        fs::create_dir_all(package.join(name).parent().unwrap()).unwrap();
        fs::write(package.join(name), text).unwrap();
    }
    read(&package).circles()
}

#[test]
fn a_rust_circle_is_found_however_the_import_is_written() {
    for (import, is_circle) in [
        ("use crate::a::A;", true),
        ("use crate::{A as Renamed};", true),
        ("use crate::a::*;", true),
        ("use crate::a::{self}; fn f(_: a::A) {}", true),
        ("fn f() { use super::super::A; }", true),
        ("fn f() { dbg!(crate::A::new()); }", true),
        ("use super::C;", false),
        ("#[cfg(test)] mod tests { use crate::A; }", false),
    ] {
        let files = [
            ("lib.rs", "mod a; mod folder; pub use a::A;"),
            ("a.rs", "pub struct A(crate::folder::B);"),
            ("folder/mod.rs", "mod b; mod c; pub use b::B; pub use c::*;"),
            ("folder/b.rs", &format!("pub struct B; {import}")),
            ("folder/c.rs", "pub struct C;"),
        ];
        let expected = Vec::from_iter(is_circle.then_some("a.rs -> folder/b.rs -> a.rs"));
        assert_eq!(circles_in(rust::imports, &files), expected, "{import}");
    }
}

#[test]
fn a_python_circle_is_found_however_the_import_is_written() {
    for (import, is_circle) in [
        ("from package.a import A", true),
        ("from package import (\n    c,\n    a as renamed,\n)", true),
        ("def f():\n    import package.a  # late", true),
        ("from ..a import A", true),
        ("from package import c", false),
        ("\"\"\"Use it so:\n\nfrom package.a import A\n\"\"\"", false),
    ] {
        let files = [
            ("__init__.py", "from package.a import A"),
            ("a.py", "from package.folder import b"),
            ("folder/b.py", import),
            ("c.py", ""),
        ];
        let expected = Vec::from_iter(is_circle.then_some("a.py -> folder/b.py -> a.py"));
        assert_eq!(circles_in(python::imports, &files), expected, "{import}");
    }
}
