//! Attached images as files, since a hook can answer only with text.

use std::cmp::Reverse;
use std::env;
use std::fs::{self, DirBuilder, OpenOptions};
use std::hash::{Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use drift_guard_core::{Attachment, Block, Mailbox, Seq};
use fnv::FnvHasher;

use super::event::Event;

const DIRECTORY: &str = "drift-guard-images";
/// What a directory keeps besides the images of the latest block.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
const KEPT_BYTES: u64 = 64 << 20;
const KEPT_FILES: usize = 256;

/// Where the images of one mailbox go.
#[derive(Clone, Debug)]
pub(super) struct ImageFiles {
    directory: PathBuf,
    /// Tells them from those of other mailboxes and sessions.
    prefix: u32,
}

impl ImageFiles {
    /// In a place that the agent's own tool reads without asking, and that is in no repository.
    pub fn of(event: &Event, mailbox: &Mailbox) -> Option<Self> {
        let transcript = event.text("transcript_path").map(Path::new);
        let readable = transcript.zip(event.agent.readable_ancestor);
        let readable = readable.and_then(|(path, up)| Some(path.ancestors().nth(up)?.to_owned()));
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let places = [readable, cache, env::home_dir().map(|home| home.join(".cache"))];
        let directory = places.into_iter().flatten().find(|it| it.is_absolute())?.join(DIRECTORY);
        let mut hasher = FnvHasher::default();
        (mailbox.name(), event.session()).hash(&mut hasher);
        Some(Self { directory, prefix: hasher.finish() as u32 })
    }

    /// Nothing that a sender chose is in it.
    pub fn path(&self, seq: Seq, index: usize, image: &Attachment) -> PathBuf {
        let extension = match image.media_type() {
            "image/jpeg" => "jpg",
            "image/gif" => "gif",
            "image/webp" => "webp",
            _ => "png",
        };
        self.directory.join(format!("{:08x}-{seq}-{}.{extension}", self.prefix, index + 1))
    }

    /// Writes the images of `blocks`, for this user alone to read.
    pub fn save(&self, blocks: &[Block]) -> Result<(), String> {
        let mut images = blocks.iter().flat_map(|block| &block.images).peekable();
        if images.peek().is_some() {
            self.remove_old();
        }
        images.try_for_each(|image| {
            let path = self.path(image.seq, image.index, &image.attachment);
            self.write(&path, image.attachment.content().unwrap_or_default())
                .map_err(|error| format!("cannot save an image as {}: {error}", path.display()))
        })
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
