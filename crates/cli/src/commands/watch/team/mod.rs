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

use crossterm::event::{self, Event};
use drift_guard_host::Mailboxes;

use crate::selection::Selection;
use crate::{Error, Result, output};
use pages::Pages;
use screen::Screen;
use update::Update;
use view::{Request, View};

/// How soon it notices what sends no update: a signal, or a store that hangs.
const CHECK: Duration = Duration::from_millis(200);
/// The updates that come within this time share one frame.
const FRAME: Duration = Duration::from_millis(20);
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
    thread::spawn(move || while updates.send(Update::Input(event::read())).is_ok() {});
    let (mut next_frame, mut staleness) = (Some(Instant::now()), None);
    while !screen.has_ended() && !view.is_leaving {
        if next_frame.take_if(|at| *at <= Instant::now()).is_some() {
            staleness = view.staleness();
            screen.draw(|frame| draw::draw(frame, view))?;
        }
        let wait = next_frame.map_or(CHECK, |at| at.saturating_duration_since(Instant::now()));
        let is_news = match inbox.recv_timeout(wait) {
            Ok(update) => apply(update, view, &mut screen)?,
            Err(_) => false,
        };
        view.requests.drain(..).for_each(&serve);
        if is_news || view.staleness() != staleness || screen.is_outdated() {
            next_frame.get_or_insert(Instant::now() + FRAME);
        }
    }
    Ok(())
}

/// Returns whether there may be something new to draw.
fn apply(update: Update, view: &mut View, screen: &mut Screen) -> io::Result<bool> {
    match update {
        Update::Input(event) => match event? {
            Event::Resize(..) => screen.forget(),
            event => keys::handle(view, &event),
        },
        Update::Page(page) => return Ok(view.show_page(page)),
        Update::Line(line) => view.history.record(line),
        Update::LogFailure(failure) => view.log_failure = failure,
        Update::Done(outcome) => view.finish_errand(outcome),
    }
    Ok(true)
}
