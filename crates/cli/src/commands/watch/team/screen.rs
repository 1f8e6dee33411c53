//! The whole terminal, borrowed and given back.

use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Colored;
use crossterm::terminal::{self, Clear, ClearType, DisableLineWrap, EnableLineWrap};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Style};

/// Dropping it restores the terminal, so a signal to stop must end the loop, not the process.
pub struct Screen {
    backend: CrosstermBackend<BufWriter<Stdout>>,
    shown: Buffer,
    told_to_stop: Arc<AtomicBool>,
}

impl Screen {
    pub fn enter() -> io::Result<Self> {
        let told_to_stop = Arc::new(AtomicBool::new(false));
        for signal in signal_hook::consts::TERM_SIGNALS {
            signal_hook::flag::register(*signal, told_to_stop.clone())?;
        }
        #[cfg(unix)]
        signal_hook::flag::register(signal_hook::consts::SIGHUP, told_to_stop.clone())?;
        terminal::enable_raw_mode()?;
        let backend = CrosstermBackend::new(BufWriter::new(io::stdout()));
        let mut screen = Self { backend, shown: Buffer::default(), told_to_stop };
        execute!(screen.backend, terminal::EnterAlternateScreen, DisableLineWrap)?;
        // Pasted text must not pass for keys. An old Windows console has no such mode.
        let _ = execute!(screen.backend, EnableBracketedPaste);
        Ok(screen)
    }

    /// `paint` returns where the cursor is, if it is to be seen.
    ///
    /// A row that has changed is written whole. Terminals disagree on the width of an emoji, so
    /// writing only the changed cells, as ratatui's `Terminal` does, leaves pieces of one behind.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer) -> Option<Position>) -> io::Result<()> {
        let blank = Buffer::empty(area());
        let mut frame = blank.clone();
        let cursor = paint(&mut frame);
        // Under `NO_COLOR`, crossterm writes a colour as a code that also ends bold and reverse.
        if Colored::ansi_color_disabled_memoized() {
            frame.set_style(frame.area, Style::new().fg(Color::Reset));
        }

        queue!(self.backend, cursor::Hide)?;
        if self.shown.area != frame.area {
            queue!(self.backend, Clear(ClearType::All))?;
            self.shown = blank.clone();
        }
        let cells = blank.diff(&frame);
        for y in (0..frame.area.height).filter(|y| row(&frame, *y) != row(&self.shown, *y)) {
            queue!(self.backend, cursor::MoveTo(0, y), Clear(ClearType::CurrentLine))?;
            self.backend.draw(cells.iter().copied().filter(|(_, row, _)| *row == y))?;
        }
        if let Some(Position { x, y }) = cursor {
            queue!(self.backend, cursor::MoveTo(x, y), cursor::Show)?;
        }
        self.shown = frame;
        Write::flush(&mut self.backend)
    }

    /// After a resize, even one that was undone, nothing is known of what the terminal shows.
    pub fn forget(&mut self) {
        self.shown = Buffer::default();
    }

    /// Whether it has to be drawn, whatever is on it.
    pub fn is_outdated(&self) -> bool {
        self.shown.area != area()
    }

    /// A terminal that is closed does not always send a signal.
    pub fn has_ended(&self) -> bool {
        self.told_to_stop.load(Ordering::Relaxed) || !io::stdout().is_terminal()
    }
}

fn row(buffer: &Buffer, y: u16) -> &[Cell] {
    &buffer.content[buffer.index_of(0, y)..][..buffer.area.width.into()]
}

fn area() -> Rect {
    let size = terminal::size().ok().filter(|(columns, rows)| *columns > 0 && *rows > 0);
    let (columns, rows) = size.unwrap_or((80, 24));
    Rect::new(0, 0, columns, rows)
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if the terminal is gone.
        let _ = execute!(self.backend, DisableBracketedPaste);
        let _ =
            execute!(self.backend, EnableLineWrap, cursor::Show, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
