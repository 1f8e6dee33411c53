//! Attachments as files. A hook can answer only with a short text, and an agent's sandbox may keep
//! its shell from the store.

use std::cmp::Reverse;
use std::env;
use std::fs::{self, DirBuilder, OpenOptions};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use drift_guard_core::render::defuse;
use drift_guard_core::{Attachment, Entry, Mailbox, Seq};
use fnv::FnvHasher;

use super::event::Event;
use crate::Delivery;

const DIRECTORY: &str = "drift-guard-files";
/// With these, a text that a tool reads could pass for a block of mail.
const MARKERS: &[&str] = &["[drift-guard", "<system-reminder", "<hook_context", "<hook_prompt"];
/// What a directory keeps besides the files of the latest block.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const KEPT_BYTES: u64 = 64 << 20;
const KEPT_FILES: usize = 256;

/// Where the attachments of one mailbox go.
#[derive(Clone, Debug)]
pub(super) struct Files {
    directory: PathBuf,
    /// Tells them from those of other mailboxes and sessions.
    prefix: u32,
}

impl Files {
    /// In a place that the agent's own tool reads without asking, and that is in no repository.
    pub fn of(event: &Event, mailbox: &Mailbox) -> Option<Self> {
        let transcript = event.text("transcript_path").map(Path::new);
        let readable = transcript.zip(event.agent.readable_ancestor);
        let readable = readable.and_then(|(path, up)| Some(path.ancestors().nth(up)?.to_owned()));
        let readable = readable.or(event.text("readable_directory").map(PathBuf::from));
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let places = [readable, cache, env::home_dir().map(|home| home.join(".cache"))];
        let directory = places.into_iter().flatten().find(|it| it.is_absolute())?.join(DIRECTORY);
        let mut hasher = FnvHasher::default();
        (mailbox.name(), event.session()).hash(&mut hasher);
        Some(Self { directory, prefix: hasher.finish() as u32 })
    }

    /// Nothing that a sender chose is in it.
    pub fn path(&self, seq: Seq, index: usize, file: &Attachment) -> PathBuf {
        let extension = match file.media_type() {
            "image/jpeg" => "jpg",
            "image/gif" => "gif",
            "image/webp" => "webp",
            "image/png" => "png",
            _ => "txt",
        };
        self.directory.join(format!("{:08x}-{seq}-{}.{extension}", self.prefix, index + 1))
    }

    /// The files whose paths the blocks give.
    pub fn named_in(self, delivery: &Delivery) -> Named {
        let mut messages = Vec::new();
        for (number, block) in delivery.blocks().iter().enumerate() {
            for Entry { seq, message, .. } in delivery.entries(number) {
                let files = message.attachments().iter().enumerate();
                let paths = files.map(|(index, file)| (index, self.path(*seq, index, file)));
                let is_named = |path: &Path| block.text.contains(&*path.to_string_lossy());
                messages.push((*seq, Vec::from_iter(paths.filter(|(_, path)| is_named(path)))));
            }
        }
        messages.retain(|(_, paths)| !paths.is_empty());
        Named { place: self, messages }
    }

    fn write(&self, path: &Path, content: &[u8]) -> io::Result<()> {
        let (mut directory, mut file) = (DirBuilder::new(), OpenOptions::new());
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            directory.mode(0o700);
            file.mode(0o600);
        }
        directory.recursive(true).create(&self.directory)?;
        // Mail can come twice. A new file follows no link.
        let _ = fs::remove_file(path);
        file.write(true).create_new(true).open(path)?.write_all(content)
    }

    /// What it fails to remove is tried again next time.
    pub fn remove_old(&self) {
        let entries = fs::read_dir(&self.directory).into_iter().flatten().flatten();
        let mut files: Vec<_> = entries
            .filter_map(|entry| {
                let file = entry.metadata().ok()?;
                Some((Reverse(file.modified().ok()?), file.len(), entry.path()))
            })
            .collect();
        files.sort();
        let mut bytes = 0;
        for (newer, (Reverse(written), size, path)) in files.into_iter().enumerate() {
            bytes += size;
            let is_old = written.elapsed().is_ok_and(|age| age > KEPT_FOR);
            if is_old || bytes > KEPT_BYTES || newer >= KEPT_FILES {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// The attachments that are still to be saved.
#[derive(Debug)]
pub(super) struct Named {
    place: Files,
    /// Of each message: which of its attachments, and where they go.
    messages: Vec<(Seq, Vec<(usize, PathBuf)>)>,
}

impl Named {
    /// Writes them, for this user alone to read.
    pub fn save(self, mailbox: &Mailbox) -> Result<(), String> {
        if !self.messages.is_empty() {
            self.place.remove_old();
        }
        for (seq, paths) in self.messages {
            let files = mailbox.attachments(seq);
            let files = files.map_err(|error| format!("cannot save an attachment: {error}"))?;
            for (file, path) in paths.iter().filter_map(|(at, path)| Some((files.get(*at)?, path)))
            {
                let written = match file.text() {
                    Some(text) => self.place.write(path, defuse(&text, MARKERS).as_bytes()),
                    None => self.place.write(path, file.content().unwrap_or_default()),
                };
                let path = path.display();
                written.map_err(|error| format!("cannot save an attachment as {path}: {error}"))?;
            }
        }
        Ok(())
    }
}
