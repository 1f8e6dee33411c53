//! The whole terminal, borrowed and given back.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute, queue};

use crate::text;

/// How soon a signal is noticed.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

/// Dropping it restores the terminal, so a signal to stop must end the loop, not the process.
pub struct Screen {
    told_to_stop: Arc<AtomicBool>,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let told_to_stop = Arc::new(AtomicBool::new(false));
        for signal in signal_hook::consts::TERM_SIGNALS {
            signal_hook::flag::register(*signal, told_to_stop.clone())?;
        }
        terminal::enable_raw_mode()?;
        let screen = Self { told_to_stop };
        execute!(io::stdout(), terminal::EnterAlternateScreen, cursor::Hide)?;
        Ok(screen)
    }

    /// Shows as much of `body` as fits above `footer`.
    pub fn draw(&mut self, body: &str, footer: [&str; 2]) -> io::Result<()> {
        let (columns, rows) = size();
        let room = usize::from(rows).saturating_sub(footer.len());
        let mut frame = Vec::new();
        for (row, line) in (0..rows).zip(body.lines().take(room).chain(footer)) {
            // The last column stays free: from there, clearing would erase what was just drawn.
            let line = text::clip(line, usize::from(columns) - 1);
            queue!(frame, cursor::MoveTo(0, row), Print(line), Clear(ClearType::UntilNewLine))?;
        }
        queue!(frame, Clear(ClearType::FromCursorDown))?;
        let mut stdout = io::stdout().lock();
        stdout.write_all(&frame)?;
        stdout.flush()
    }

    /// Waits for `duration`, or less if the window changes size or the user wants to leave.
    pub fn user_leaves_within(&mut self, duration: Duration) -> io::Result<bool> {
        let start = Instant::now();
        while !self.told_to_stop.load(Ordering::Relaxed) {
            let Some(left) = duration.checked_sub(start.elapsed()) else { return Ok(false) };
            if event::poll(left.min(SIGNAL_CHECK))? {
                match event::read()? {
                    Event::Key(key) if leaves(key) => break,
                    Event::Resize(..) => return Ok(false),
                    _ => {}
                }
            }
        }
        Ok(true)
    }
}

/// How many mailboxes fit between the heading and the footer.
pub fn rows_that_fit() -> usize {
    usize::from(size().1).saturating_sub(3).max(1)
}

fn size() -> (u16, u16) {
    terminal::size().ok().filter(|(columns, rows)| *columns > 0 && *rows > 0).unwrap_or((80, 24))
}

fn leaves(key: KeyEvent) -> bool {
    match key.code {
        KeyCode::Char('c' | 'd') => key.modifiers.contains(KeyModifiers::CONTROL),
        code => matches!(code, KeyCode::Char('q' | 'Q') | KeyCode::Esc),
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if the terminal is gone.
        let _ = execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
