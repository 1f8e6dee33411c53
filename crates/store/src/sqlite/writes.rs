//! Sleeping until somebody may have written to the file.

use std::path::Path;
use std::thread;
use std::time::Duration;

/// How often a waiting process looks at the file, where the system does not tell it of writes.
const POLL: Duration = Duration::from_millis(10);

/// Returns when it is time to look at the file again, and after `most` at the latest.
pub(super) fn wait_for_a_write(path: &Path, most: Duration) {
    #[cfg(target_os = "linux")]
    if linux::wait(path, most).is_ok() {
        return;
    }
    let _ = path;
    thread::sleep(most.min(POLL));
}

#[cfg(target_os = "linux")]
mod linux {
    use std::cell::RefCell;
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::os::unix::ffi::OsStrExt;
    use std::path::Path;
    use std::time::{Duration, Instant};

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    /// Also the least time between two looks, however many write.
    const SHORTEST: Duration = Duration::from_millis(1);
    /// Some file systems, such as those that a virtual machine shares, report no write.
    const LONGEST: Duration = Duration::from_millis(500);

    thread_local! {
        /// The listener's own, so that a forked child does not read its parent's events. With it, the
        /// time of the last write.
        static WATCH: RefCell<Option<(OwnedFd, Instant)>> = const { RefCell::new(None) };
    }

    /// Fails if the file is missing, or the user has used up the system's watches.
    pub fn wait(path: &Path, most: Duration) -> io::Result<()> {
        let path = path.canonicalize()?;
        let (directory, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::NotFound)?;
        WATCH.with_borrow_mut(|watch| {
            let (events, written_at) = match watch {
                Some(watch) => watch,
                None => {
                    let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
                    watch.insert((events, Instant::now()))
                }
            };
            // The directory, since the log comes and goes; and each time, since that may be a new one.
            let changes = WatchFlags::MODIFY | WatchFlags::MOVED_TO | WatchFlags::DELETE;
            inotify::add_watch(&*events, directory, changes)?;
            // A commit shows only some time after its last write, so the looks thin out from there.
            let pause = (written_at.elapsed() / 2).clamp(SHORTEST, LONGEST).min(most);
            let (end, mut buffer) = (Instant::now() + pause, [MaybeUninit::uninit(); 4096]);
            while let Some(left) = end.checked_duration_since(Instant::now()) {
                let left = left.try_into().map_err(io::Error::other)?;
                poll(&mut [PollFd::new(events, PollFlags::IN)], Some(&left))?;
                std::thread::sleep(SHORTEST);
                let (mut reader, mut is_ours) =
                    (inotify::Reader::new(&*events, &mut buffer), false);
                while let Ok(event) = reader.next() {
                    is_ours |= event
                        .file_name()
                        .is_none_or(|it| it.to_bytes().starts_with(name.as_bytes()));
                }
                if is_ours {
                    *written_at = Instant::now();
                    break;
                }
            }
            Ok(())
        })
    }
}
