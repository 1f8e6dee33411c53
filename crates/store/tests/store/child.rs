//! Other processes: this same test program, told to play one role.

use std::ffi::OsStr;
use std::io::Read;
use std::process::{Child, Command, Stdio};

const ROLE: &str = "DRIFT_GUARD_TEST_ROLE";

/// Makes `command`, which must end by running this test program, play `role`.
pub fn cast(mut command: Command, role: &[&str]) -> Command {
    command.args(["--exact", "child::play", "--ignored", "--nocapture"]).env(ROLE, role.join("\n"));
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    command
}

pub fn program() -> impl AsRef<OsStr> {
    std::env::current_exe().unwrap()
}

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    pub fn start(role: &[&str]) -> Self {
        Self(cast(Command::new(program()), role).spawn().unwrap())
    }

    #[track_caller]
    pub fn succeeds(mut self) {
        // `wait` would close the pipe, which the child takes for its parent's death.
        let _pipe = self.0.stdin.take();
        assert!(self.0.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[test]
#[ignore = "not a test: the entry point of the other tests' child processes"]
fn play() {
    let Ok(role) = std::env::var(ROLE) else { return };
    std::thread::spawn(|| {
        let _ = std::io::stdin().read(&mut [0]);
        std::process::exit(1);
    });
    match role.split('\n').collect::<Vec<_>>()[..] {
        ["send", url, directory, name, count] => crate::soak::send(url, directory, name, count),
        ["take", url, directory, name] => crate::soak::take(url, directory, name),
        ["send-one", url, text] => {
            crate::place::mailbox(url).send(crate::place::note(text)).unwrap();
        }
        ["take-slowly", url, directory] => crate::conversations::take_until_closed(url, directory),
        ["work", url, directory] => crate::service::work_for_ever(url, directory),
        ["create", directory] => crate::sqlite::send_to_new_files(directory),
        ["fill", url] => crate::sqlite::send_until_the_disk_is_full(url),
        ["read-only", url] => crate::sqlite::be_refused_as_read_only(url),
        ["default", expected] => {
            assert_eq!(drift_guard_store::default_location().unwrap(), expected)
        }
        _ => panic!("no such role: {role}"),
    }
}
