//! Finding and reading a scenario or a trace.

use std::path::Path;

use drift_guard_core::words::{quote, suggest};
use drift_guard_lab::{self as lab, Scenario, Trace};

use crate::input::{MAX_BYTES, Source};
use crate::{Error, Result, output};

/// The scenario of that name or file, or else all the built-in ones.
pub fn scenarios(path: Option<&Path>) -> Result<Vec<Scenario>> {
    let Some(path) = path else { return Ok(Scenario::built_ins()) };
    let word = path.to_string_lossy();
    if let Some(built_in) = Scenario::built_in(&word).filter(|_| !path.is_file()) {
        return Ok(vec![built_in]);
    }
    if path.extension().is_some_and(|ending| ending == "jsonl") {
        return Err(Error::Usage(format!("{word} looks like a trace (put --trace before it)")));
    }
    if word != "-" && !word.contains(['.', '/']) && !path.exists() {
        let built_ins = Scenario::built_ins();
        let names: Vec<&str> = built_ins.iter().map(|scenario| &*scenario.name).collect();
        let (name, hint) = (quote(&word), suggest(&word, &names));
        return Err(Error::Usage(format!("{name} is no file or built-in scenario; {hint}")));
    }
    Ok(vec![read(path, MAX_BYTES, |text| Scenario::from_toml(&name_of(path), text))?])
}

/// With `agent`, only that agent's part.
pub fn trace(path: &Path, agent: Option<&str>) -> Result<Trace> {
    let trace = read(path, Trace::MAX_BYTES, |text| {
        let mut trace = Trace::read(text)?;
        agent.map_or(Ok(()), |agent| trace.keep_only(agent)).map(|()| trace)
    })?;
    trace.notes().iter().for_each(output::note);
    Ok(trace)
}

pub fn name_of(path: &Path) -> String {
    match Source::named(path) {
        source @ Source::Stdin => source.to_string(),
        Source::File(path) => path.file_stem().unwrap_or_default().to_string_lossy().into(),
    }
}

fn read<T>(path: &Path, limit: usize, parse: impl Fn(&str) -> lab::Result<T>) -> Result<T> {
    let source = Source::named(path);
    parse(&source.decode(&source.read_up_to(limit)?)?)
        .map_err(|error| Error::Usage(format!("{source}: {error}")))
}
