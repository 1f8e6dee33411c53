//! Telling the person who runs a server.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::locking::lock;

/// An outage fails every request in the same words.
const QUIET_FOR: Duration = Duration::from_secs(30);
const MAX_IN_THAT_TIME: usize = 100;

/// Where a server's notes go. None holds a token, a key or a message's text.
#[derive(Clone, Debug)]
pub struct Notes {
    write: fn(&str),
    said_at: Arc<Mutex<HashMap<String, Instant>>>,
}

impl Notes {
    /// `write` gets one line at a time.
    pub fn new(write: fn(&str)) -> Self {
        Self { write, said_at: Arc::default() }
    }

    pub(crate) fn say(&self, note: impl Display) {
        let (note, mut said_at) = (note.to_string(), lock(&self.said_at));
        said_at.retain(|_, at| at.elapsed() < QUIET_FOR);
        if said_at.len() < MAX_IN_THAT_TIME && !said_at.contains_key(&note) {
            (self.write)(&note);
            said_at.insert(note, Instant::now());
        }
    }
}
