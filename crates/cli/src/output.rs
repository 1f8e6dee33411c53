//! Data on stdout, all else on stderr. Unlike `println!`, nothing here panics on a closed pipe.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use drift_guard_host::wording::{advice, text};
use serde::Serialize;

use crate::{Error, Result};

/// Writes to stdout as is. Once this succeeds, the operating system has every byte.
pub fn print(data: impl AsRef<[u8]>) -> Result {
    write_stdout(data.as_ref()).map_err(cannot_write)
}

/// Writes a JSON document, indented.
pub fn print_json(value: &impl Serialize) -> Result {
    print(json_indented(value)?)
}

/// Indented JSON, with its last line break.
pub fn json_indented(value: &impl Serialize) -> Result<String> {
    finish_json(serde_json::to_string_pretty(value))
}

/// JSON on one line, with its line break.
pub fn json_line(value: &impl Serialize) -> Result<String> {
    finish_json(serde_json::to_string(value))
}

fn finish_json(json: serde_json::Result<String>) -> Result<String> {
    let json = json.map_err(|error| Error::Failed(format!("cannot write JSON: {error}")))?;
    Ok(text::inert_json(&json) + "\n")
}

fn write_stdout(data: &[u8]) -> io::Result<()> {
    // `Stdout` reports success when its descriptor is not open for writing; a file does not.
    #[cfg(unix)]
    let mut stdout =
        std::fs::File::from(std::os::fd::AsFd::as_fd(&io::stdout()).try_clone_to_owned()?);
    #[cfg(not(unix))]
    let mut stdout = io::stdout().lock();
    stdout.write_all(data)?;
    stdout.flush()
}

pub fn cannot_write(error: io::Error) -> Error {
    Error::Failed(match error.kind() {
        io::ErrorKind::BrokenPipe => "cannot write the output: its reader closed the pipe".into(),
        _ => format!("cannot write the output: {error}"),
    })
}

/// Tells the user of a failure.
pub fn report(error: &Error) {
    match error {
        Error::Arguments(error) => eprint_lines(&error.to_string()),
        Error::Refused(reason) => eprint("refused", reason),
        _ => eprint("error", error),
    }
}

/// Tells the user something that is not a failure.
pub fn note(message: impl Display) {
    eprint("note", message);
}

/// Writes one labelled line to stderr.
pub fn eprint(label: &str, message: impl Display) {
    eprint_lines(&format!("{label}: {}", text::inert(&advice::with_store(&message.to_string()))));
}

/// Writes to stderr, without controls or passwords.
pub fn eprint_lines(lines: &str) {
    let safe: String =
        lines.lines().map(|line| text::inert(&text::mask_urls(line)) + "\n").collect();
    // There is nowhere left to report a failure.
    let _ = io::stderr().write_all(safe.as_bytes());
}

/// Sleeps, but not past the closing of stdout's pipe: `watch | head` ends without another change.
pub fn reader_leaves_within(duration: Duration) -> bool {
    #[cfg(target_os = "linux")]
    {
        use rustix::event::{PollFd, PollFlags, poll};
        let stdout = io::stdout();
        let mut closing = [PollFd::new(&stdout, PollFlags::empty())];
        if let Ok(timeout) = duration.try_into()
            && let Ok(ready) = poll(&mut closing, Some(&timeout))
        {
            return ready > 0;
        }
    }
    std::thread::sleep(duration);
    false
}
