//! The team's view: `watch` on a terminal.
//!
//! This thread only draws. Others read the keys and call the store, so that a store that hangs never
//! holds up a key. They are not joined, for the same reason.

mod agent;
mod columns;
mod draft;
mod draw;
mod errand;
mod history;
mod keys;
mod log_reader;
mod pages;
mod panes;
mod roster;
mod screen;
mod update;
mod view;

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::{Duration, Instant};
use std::{io, thread};

use drift_guard_host::Mailboxes;

use crate::selection::Selection;
use crate::{Error, Result, output};
use pages::Pages;
use screen::Screen;
use update::Update;
use view::{Request, View};

/// How soon a signal is noticed.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);
/// The updates that come within this time share one frame.
const FRAME: Duration = Duration::from_millis(20);
/// How often it draws when nothing happens, as a store that hangs says nothing.
const QUIET_FRAME: Duration = Duration::from_secs(1);
/// Beyond this many updates, the threads wait for the screen.
const MAX_UPDATES: usize = 256;

pub fn show(mailboxes: &Mailboxes, selection: Selection, interval: Duration) -> Result {
    let agent = selection.agent.clone();
    let pages = Pages::new(mailboxes.clone(), selection);
    let first = pages.read(None)?;
    let names = first.agents.iter().map(|agent| agent.name.clone()).collect();
    let mut view = View::new(first, interval);

    let (updates, inbox) = mpsc::sync_channel(MAX_UPDATES);
    let (turn_to, turns) = mpsc::channel();
    let to_view = updates.clone();
    thread::spawn(move || {
        pages.keep_reading(interval, &turns, |page| to_view.send(Update::Page(page)).is_ok());
    });
    log_reader::start(mailboxes.clone(), agent, names, updates.clone());

    let serve = |request| match request {
        Request::Page(start) => drop(turn_to.send(start)),
        Request::Errand(errand) => {
            let (mailboxes, updates) = (mailboxes.clone(), updates.clone());
            thread::spawn(move || drop(updates.send(Update::Done(errand.run(&mailboxes)))));
        }
    };
    run(&mut view, &inbox, updates.clone(), serve)
        .map_err(|error| Error::Failed(format!("cannot use the terminal: {error}")))?;
    if let Some(errand) = &view.errand {
        output::note(format_args!(
            "left while {errand}; `drift-guard log` shows whether that was done"
        ));
    }
    Ok(())
}

fn run(
    view: &mut View,
    inbox: &Receiver<Update>,
    updates: SyncSender<Update>,
    serve: impl Fn(Request),
) -> io::Result<()> {
    let mut screen = Screen::enter()?;
    thread::spawn(move || while updates.send(Update::Input(crossterm::event::read())).is_ok() {});
    loop {
        screen.draw(|frame| draw::draw(frame, view))?;
        let mut next_frame = Instant::now() + QUIET_FRAME;
        while let Some(left) = next_frame.checked_duration_since(Instant::now()) {
            if screen.is_told_to_stop() || view.is_leaving {
                return Ok(());
            }
            let Ok(update) = inbox.recv_timeout(left.min(SIGNAL_CHECK)) else { continue };
            next_frame = next_frame.min(Instant::now() + FRAME);
            match update {
                Update::Input(event) => match event? {
                    crossterm::event::Event::Resize(..) => screen.start_afresh()?,
                    event => keys::handle(view, &event),
                },
                Update::Page(page) => view.show_page(page),
                Update::Line(line) => view.history.record(line),
                Update::LogFailure(failure) => view.log_failure = failure,
                Update::Done(outcome) => view.finish_errand(outcome),
            }
            view.requests.drain(..).for_each(&serve);
        }
    }
}
