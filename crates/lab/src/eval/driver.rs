//! Plays every task in every cell.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};

use super::episode::{self, Run};
use super::event::Event;
use super::folder::Folder;
use super::interrupt::Interrupt;
use super::model::{Failure, Model};
use super::task::Task;
use super::{Arm, Endpoint, Mail, Plan, Report};
use crate::{Error, Result};

const MAX_JOBS: usize = 64;
/// When every run fails for this many tasks, the fault is the server's rather than a task's.
const MOST_TASKS_FAILED: usize = 5;

/// The cells of one task that have the same system prompt, and so share their first replies.
type Job<'a> = (&'a Task, Vec<(Mail, Arm)>);

/// Runs `plan` with up to `jobs` requests at a time, reusing the replies saved in `out`, and writes
/// the report there. If it has to stop, or `interrupted` is set, the report covers the runs so far
/// and [says why](Report::stopped).
pub fn evaluate(
    plan: &Plan,
    endpoint: &Endpoint,
    out: &Path,
    jobs: usize,
    interrupted: &AtomicBool,
    observer: &(dyn Fn(Event<'_>) + Sync),
) -> Result<Report> {
    plan.validate()?;
    if !(1..=MAX_JOBS).contains(&jobs) {
        return Err(Error::input(format!("jobs is {jobs}, but must be 1 to {MAX_JOBS}")));
    }
    let model = Model::open(endpoint, out, Interrupt(interrupted), observer)?;
    let mut folder = Folder::new(out);
    let generate = |number| Task::generate(plan.seed, plan.difficulty, number);
    let tasks: Vec<Task> = (1..=plan.tasks).map(generate).collect();
    let (queue, next, stopped) = (schedule(plan, &tasks), AtomicUsize::new(0), OnceLock::new());

    let work = |done: mpsc::SyncSender<Run>| {
        while let Some((task, cells)) = queue.get(next.fetch_add(1, Ordering::Relaxed)) {
            for &cell in cells.iter().take_while(|_| stopped.get().is_none()) {
                match episode::play(&model, task, &plan.note, cell) {
                    Ok(run) => drop(done.send(run)),
                    Err(Failure::Fatal(why) | Failure::Request(why)) => drop(stopped.set(why)),
                }
            }
        }
    };
    let mut runs: Vec<Run> = Vec::new();
    std::thread::scope(|scope| {
        let (done, ended) = mpsc::sync_channel(0);
        for done in vec![done; jobs] {
            scope.spawn(|| work(done));
        }
        for mut run in ended {
            if let Err(error) = folder.add(&run) {
                let _ = stopped.set(error.to_string());
            }
            run.messages = Vec::new();
            runs.push(run);
            observer(Event::Ran);
            if let Some(why) = nothing_works(&runs, plan.runs()) {
                let _ = stopped.set(why);
            }
        }
    });
    // The order in which jobs ended must not show in the figures.
    runs.sort_by_key(|run| run.task);
    let report = Report::new(plan, endpoint, &runs, stopped.into_inner());
    folder.finish(&report)?;
    Ok(report)
}

/// Prompts that start alike are kept together, so that a server's prompt cache works.
fn schedule<'a>(plan: &Plan, tasks: &'a [Task]) -> Vec<Job<'a>> {
    let mut jobs: BTreeMap<_, Job<'a>> = BTreeMap::new();
    for (mail, arm) in plan.cells() {
        for task in tasks {
            let key = (plan.note.for_arm(arm), task.family, task.number);
            jobs.entry(key).or_insert((task, Vec::new())).1.push((mail, arm));
        }
    }
    jobs.into_values().collect()
}

fn nothing_works(runs: &[Run], planned: usize) -> Option<String> {
    let reason = runs.last()?.failure.as_ref()?;
    let failed = runs.iter().rev().take_while(|run| run.failure.is_some());
    if failed.clone().count() == planned {
        return Some(format!("every run failed; {reason}"));
    }
    let tasks = failed.map(|run| run.task).collect::<BTreeSet<_>>().len();
    (tasks >= MOST_TASKS_FAILED).then(|| format!("{tasks} tasks in a row failed; {reason}"))
}
