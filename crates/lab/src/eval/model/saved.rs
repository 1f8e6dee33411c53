//! The replies so far, in a file that grows by a line for each.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::Reply;
use crate::{Error, Result};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Line {
    format: u32,
    /// The SHA-256 of the address and the body.
    request: String,
    reply: Reply,
}

pub(super) struct Saved {
    path: PathBuf,
    state: Mutex<State>,
}

struct State {
    /// Locked for as long as it is open.
    file: File,
    replies: HashMap<String, Reply>,
}

impl Saved {
    pub fn open(path: &Path) -> Result<Self> {
        let fail = |error| Error::file(path, error);
        let options = File::options().read(true).write(true).create(true).truncate(false).clone();
        let mut file = options.open(path).map_err(fail)?;
        // Where a file system has no locks, running is better than refusing.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(Error::file(
                path,
                "another eval is using it (give this one its own folder)",
            ));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(fail)?;
        let (replies, whole) = read(&bytes).map_err(|problem| Error::file(path, problem))?;
        file.set_len(whole as u64).and_then(|()| file.seek(SeekFrom::End(0))).map_err(fail)?;
        if bytes[..whole].last().is_some_and(|&last| last != b'\n') {
            file.write_all(b"\n").map_err(fail)?;
        }
        Ok(Self { path: path.to_owned(), state: Mutex::new(State { file, replies }) })
    }

    pub fn count(&self) -> usize {
        self.state().replies.len()
    }

    pub fn get(&self, request: &str) -> Option<Reply> {
        self.state().replies.get(request).cloned()
    }

    /// Returns the reply to use, which is another job's if that came first.
    pub fn put(&self, request: String, reply: Reply) -> Result<Reply> {
        let mut state = self.state();
        if let Some(first) = state.replies.get(&request) {
            return Ok(first.clone());
        }
        let line = Line { format: FORMAT, request, reply };
        let fail = |error: &dyn ToString| Error::file(&self.path, error.to_string());
        let text = serde_json::to_string(&line).map_err(|error| fail(&error))? + "\n";
        state.file.write_all(text.as_bytes()).map_err(|error| fail(&error))?;
        state.replies.insert(line.request, line.reply.clone());
        Ok(line.reply)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Also returns how many bytes to keep: all but a last line that was cut off as it was written.
fn read(bytes: &[u8]) -> Result<(HashMap<String, Reply>, usize), String> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }
    let (mut replies, mut whole) = (HashMap::new(), 0);
    for (number, raw) in (1..).zip(bytes.split_inclusive(|&byte| byte == b'\n')) {
        let text = raw.strip_prefix("\u{feff}".as_bytes()).unwrap_or(raw).trim_ascii();
        if let Ok(Version { format: format @ 2.. }) = serde_json::from_slice(text) {
            return Err(format!("line {number} has format {format}; upgrade drift-guard"));
        }
        match serde_json::from_slice::<Line>(text) {
            Ok(line) if line.reply.message["role"] == "assistant" => {
                replies.entry(line.request).or_insert(line.reply);
            }
            Err(_) if text.is_empty() => {}
            Err(error) if error.is_eof() && !raw.ends_with(b"\n") => break,
            _ => return Err(format!("line {number} is not a saved reply (delete that line)")),
        }
        whole += raw.len();
    }
    Ok((replies, whole))
}
