//! One transaction's calls of the script.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use drift_guard_core::store::StoreResult;
use drift_guard_core::{StoreError, Timestamp};
use redis::{Cmd, Script};

use super::key_names;
use super::nodes::{CallError, Nodes};
use crate::failure::{damaged, other_format, pause};
use crate::ledger::{End, Outcome, Query, Row, Source, Span, View};
use crate::snapshot::{ServerClock, Snapshot};

const SOURCE: &str = include_str!("transact.lua");
static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(SOURCE));

const ID_BYTES: usize = 8;
/// No mailbox is at this version, so the script answers with the one that it is at.
const NO_VERSION: &[u8] = b"?";
/// How long others wait for a transaction that has the turn, and so for a process that died with it.
const FIRST_HOLD: Duration = Duration::from_millis(100);
/// Turns go to the oldest transaction, so only a mailbox in real trouble takes this long.
const LONGEST_CONTENTION: Duration = Duration::from_secs(30);
const MAX_CACHED_BYTES: usize = 64 << 10;

pub(super) struct Session<'a> {
    nodes: &'a Nodes,
    keys: [String; 2],
    began: Instant,
    /// Random; the mailbox's version once this transaction is saved.
    id: [u8; ID_BYTES],
    /// The version that the current run sees; empty if the mailbox does not exist.
    seen: Vec<u8>,
    clock: ServerClock,
    /// Whether `seen` came from the cache, and the server has yet to confirm it.
    assumed: bool,
    may_guess: bool,
    /// Set once it has lost a run. From then on, each refusal also asks for the turn.
    claim: Option<Claim>,
    /// Why the current run is void, if it is.
    void: Option<Void>,
}

#[derive(Clone, Copy)]
struct Claim {
    since: Timestamp,
    hold: Duration,
    run_began: Instant,
}

enum Void {
    Refused(State),
    Failed(StoreError),
}

/// A mailbox as the script reports it when it turns a call away.
struct State {
    versions: Vec<u8>,
    root: Vec<u8>,
    /// Whether another transaction has the turn.
    must_wait: bool,
}

type Answer = Result<Vec<Vec<u8>>, State>;

impl<'a> Session<'a> {
    pub fn new(nodes: &'a Nodes, mailbox: &str) -> StoreResult<Self> {
        let id = getrandom::u64().map_err(|error| StoreError::new(error.to_string()))?;
        Ok(Self {
            nodes,
            keys: key_names::of(mailbox),
            began: Instant::now(),
            id: id.to_be_bytes(),
            seen: Vec::new(),
            clock: ServerClock::at(0),
            assumed: false,
            may_guess: true,
            claim: None,
            void: None,
        })
    }

    /// Begins on `cached` without asking the server.
    pub fn assume(&mut self, cached: Snapshot) -> View {
        (self.seen, self.clock, self.assumed) = (cached.version, cached.clock, true);
        cached.view
    }

    /// Begins on what the server has now, which may be what is `cached`.
    pub fn look(&mut self, cached: Option<Snapshot>) -> StoreResult<View> {
        let state = self.state()?;
        let view = self.adopt(state)?;
        Ok(cached.filter(|cached| cached.version == self.seen).map_or(view, |cached| cached.view))
    }

    /// Ends a run. False if the mailbox has changed under it.
    pub fn conclude(&mut self, outcome: Outcome, view: &View) -> StoreResult<bool> {
        match self.void.take() {
            Some(Void::Failed(error)) => return Err(error),
            Some(refused) => {
                self.void = Some(refused);
                return Ok(false);
            }
            None => {}
        }
        let needs_check = self.assumed || !view.guesses.is_empty() || self.claim.is_some();
        let answer = match outcome {
            Outcome::Unchanged if !needs_check => return Ok(true),
            Outcome::Unchanged => self.ask(&self.ending(outcome, &self.seen, view))?,
            Outcome::Save | Outcome::Erase => self.write(outcome, view)?,
        };
        self.void = answer.err().map(Void::Refused);
        Ok(self.void.is_none())
    }

    /// Begins another run, once no older transaction has the turn.
    pub fn start_again(&mut self) -> StoreResult<View> {
        let first = Claim { since: self.clock.now(), hold: FIRST_HOLD, run_began: Instant::now() };
        let claim = self.claim.get_or_insert(first);
        // A run that outlasted its turn needs a longer one.
        claim.hold = claim.hold.max(2 * claim.run_began.elapsed());
        let mut state = match self.void.take() {
            Some(Void::Refused(state)) => state,
            _ => self.state()?,
        };
        while self.began.elapsed() < LONGEST_CONTENTION {
            if !state.must_wait {
                self.claim = self.claim.map(|claim| Claim { run_began: Instant::now(), ..claim });
                return self.adopt(state);
            }
            pause(self.began.elapsed());
            state = self.state()?;
        }
        Err(StoreError::new(format!(
            "others kept the mailbox busy for {LONGEST_CONTENTION:?} (nothing was changed)"
        )))
    }

    /// What is worth keeping of a run that stood.
    pub fn into_snapshot(self, outcome: Outcome, view: View) -> Option<Snapshot> {
        let version = match outcome {
            Outcome::Save => self.id.to_vec(),
            Outcome::Unchanged if view.root.is_some() && view.changes().next().is_none() => {
                self.seen
            }
            _ => return None,
        };
        Some(Snapshot { version, view: view.saved(MAX_CACHED_BYTES), clock: self.clock })
    }

    fn adopt(&mut self, State { mut versions, root, .. }: State) -> StoreResult<View> {
        if versions.is_empty() != root.is_empty() {
            return Err(damaged("its root record or its version is missing"));
        }
        versions.truncate(ID_BYTES);
        (self.seen, self.assumed) = (versions, false);
        Ok(View::new((!root.is_empty()).then_some(root)))
    }

    fn state(&mut self) -> StoreResult<State> {
        let answer = self.ask(&self.command("read", NO_VERSION))?;
        answer.err().ok_or_else(|| damaged("its version is malformed"))
    }

    /// Applies a run's writes exactly once, or says that it cannot tell.
    fn write(&mut self, outcome: Outcome, view: &View) -> StoreResult<Answer> {
        let unknown = |cause: &dyn std::fmt::Display| {
            StoreError::new(format!(
                "{cause}; the change may or may not have been saved \
                 (a message with an id is safe to send again)"
            ))
        };
        let lost = match self.call(&self.ending(outcome, &self.seen, view)) {
            Ok(answer) => return answer,
            Err(error @ CallError::Dropped(_)) => error,
            Err(error @ CallError::Silent(_)) => return Err(unknown(&error)),
            Err(error @ CallError::Refused(_)) => return Err(error.into()),
        };
        // The script knows a repeat by its id. But a mailbox that does not exist keeps no ids, and
        // may have been made and erased meanwhile, so then the repeat only asks.
        let seen = if self.seen.is_empty() { NO_VERSION } else { &self.seen };
        match self.call(&self.ending(outcome, seen, view)).map_err(|error| unknown(&error))?? {
            // Unless the list reaches back to what this run saw, its id may have dropped off.
            Err(state) if !state.versions.chunks(ID_BYTES).any(|id| id == self.seen) => {
                Err(unknown(&lost))
            }
            answer => Ok(answer),
        }
    }

    /// For a call that is harmless to repeat.
    fn ask(&mut self, command: &Cmd) -> StoreResult<Answer> {
        match self.call(command) {
            Err(CallError::Dropped(_)) => self.call(command)?,
            other => other?,
        }
    }

    fn call(&mut self, command: &Cmd) -> Result<StoreResult<Answer>, CallError> {
        let (status, now, mut details): (String, u64, Vec<Vec<u8>>) =
            self.nodes.run_script(&self.keys[0], command, SOURCE)?;
        self.clock = ServerClock::at(now);
        self.may_guess &= status != "misguessed";
        Ok(match (status.as_str(), details.as_mut_slice()) {
            ("done", _) => Ok(Ok(details)),
            ("format", [found]) => Err(other_format(found.escape_ascii())),
            ("stale" | "misguessed" | "wait", [versions, root]) => Ok(Err(State {
                versions: std::mem::take(versions),
                root: std::mem::take(root),
                must_wait: status == "wait",
            })),
            _ => Err(damaged("its format or version is missing")),
        })
    }

    fn command(&self, action: &str, seen: &[u8]) -> Cmd {
        let mut command = Cmd::with_capacity(16, 1536);
        command.arg("EVALSHA").arg(SCRIPT.get_hash()).arg(2).arg(&self.keys[..]);
        command.arg(action).arg(seen).arg(&self.id[..]);
        match self.claim {
            Some(claim) => command.arg(claim.since.as_millis()).arg(claim.hold.as_millis() as u64),
            None => command.arg("").arg(""),
        };
        command
    }

    fn ending(&self, outcome: Outcome, seen: &[u8], view: &View) -> Cmd {
        let action = match outcome {
            Outcome::Unchanged => "check",
            Outcome::Save => "save",
            Outcome::Erase => "erase",
        };
        let mut command = self.command(action, seen);
        command.arg(view.guesses.len());
        for span in &view.guesses {
            command.arg(&bounds(span)[..]);
        }
        if outcome == Outcome::Save {
            let deleted = view.changes().filter(|(_, value)| value.is_none());
            command.arg(&view.root).arg(deleted.clone().count());
            for (key, _) in deleted {
                command.arg(key);
            }
            for (key, value) in view.changes().filter(|(_, value)| value.is_some()) {
                command.arg(key).arg(value);
            }
        }
        command
    }
}

/// A span as a sorted set's range, low end first.
fn bounds(span: &Span) -> [Vec<u8>; 2] {
    [[b"[", &*span.start].concat(), [b"(", &*span.end].concat()]
}

impl Source for Session<'_> {
    fn now(&self) -> Timestamp {
        self.clock.now()
    }

    fn read(&mut self, queries: &[Query]) -> StoreResult<Vec<Vec<Row>>> {
        let mut command = self.command("read", &self.seen);
        for Query { span, from, limit } in queries {
            let [low, high] = bounds(span);
            match from {
                End::Low => command.arg("ZRANGEBYLEX").arg(low).arg(high),
                End::High => command.arg("ZREVRANGEBYLEX").arg(high).arg(low),
            };
            command.arg(limit.min(&(i32::MAX as usize)));
        }
        self.void = Some(match self.ask(&command) {
            Ok(Ok(parts)) => {
                let mut parts = parts.into_iter();
                let mut row = || Some((parts.next().filter(|key| !key.is_empty())?, parts.next()?));
                return Ok(queries
                    .iter()
                    .map(|_| std::iter::from_fn(&mut row).collect())
                    .collect());
            }
            Ok(Err(state)) => Void::Refused(state),
            Err(error) => Void::Failed(error),
        });
        Err(StoreError::new("the run was abandoned"))
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn checks_guesses(&self) -> bool {
        self.may_guess
    }
}
