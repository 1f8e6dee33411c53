//! The imports among a Python package's files. They are read as text, since `cargo test` has no
//! Python; ruff sees to it that each import statement begins a line.

use std::fs;
use std::path::{Path, PathBuf};

use crate::imports::Imports;

pub fn imports(package: &Path) -> Imports {
    let mut imports = Imports::default();
    for file in files(package) {
        let from = file.strip_prefix(package).unwrap();
        for name in imported_names(&fs::read_to_string(&file).unwrap()) {
            if let Some(to) = defining_file(package, &file, &name) {
                imports.add(from, to.strip_prefix(package).unwrap());
            }
        }
    }
    imports
}

fn files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return path.read_dir().unwrap().flat_map(|entry| files(&entry.unwrap().path())).collect();
    }
    Vec::from_iter(path.extension().is_some_and(|it| it == "py").then(|| path.to_owned()))
}

/// `a.b` for `import a.b`, and for `from a import b`.
fn imported_names(source: &str) -> Vec<String> {
    let without_docstrings: String = source.split("\"\"\"").step_by(2).collect();
    let mut lines = without_docstrings.lines().map(|line| line.split('#').next().unwrap().trim());
    let mut names = Vec::new();
    while let Some(line) = lines.next() {
        let (module, list) = match line.strip_prefix("from ") {
            Some(rest) => rest.split_once(" import ").unwrap_or_default(),
            None => ("", line.strip_prefix("import ").unwrap_or_default()),
        };
        let mut list = list.to_owned();
        while list.starts_with('(') && !list.ends_with(')') {
            list.push_str(lines.next().unwrap());
        }
        let dot = if module.is_empty() || module.ends_with('.') { "" } else { "." };
        let items = list.split(['(', ',', ')']).filter_map(|item| item.split_whitespace().next());
        names.extend(items.map(|item| format!("{module}{dot}{item}")));
    }
    names
}

/// The innermost module in `name`, if that is one of the package's Python files.
fn defining_file(package: &Path, importer: &Path, name: &str) -> Option<PathBuf> {
    let parts = name.trim_start_matches('.');
    let start = match name.len() - parts.len() {
        0 => package.parent(),
        dots => importer.ancestors().nth(dots),
    };
    let path = start?.join(parts.replace('.', "/"));
    let modules = path.ancestors().take_while(|module| module.starts_with(package));
    // A stub stands for a native module, which imports no Python file.
    let mut candidates = modules
        .flat_map(|it| [it.with_extension("py"), it.with_extension("pyi"), it.join("__init__.py")]);
    candidates.find(|file| file.is_file())
}
