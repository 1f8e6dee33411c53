//! The whole terminal, borrowed and given back.

use std::io::{self, BufWriter, Stdout};
use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{self, Clear, ClearType};
use crossterm::{cursor, execute};
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Rect;
use ratatui::{Frame, TerminalOptions, Viewport};

type Terminal = ratatui::Terminal<CrosstermBackend<BufWriter<Stdout>>>;

/// Dropping it restores the terminal, so a signal to stop must end the loop, not the process.
pub struct Screen {
    /// Its own `drop` panics if the terminal is gone.
    terminal: ManuallyDrop<Terminal>,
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
        let terminal = ManuallyDrop::new(blank_terminal()?);
        terminal::enable_raw_mode()?;
        let screen = Self { terminal, told_to_stop };
        execute!(io::stdout(), terminal::EnterAlternateScreen, Clear(ClearType::All))?;
        // Pasted text must not pass for keys. An old Windows console has no such mode.
        let _ = execute!(io::stdout(), EnableBracketedPaste);
        Ok(screen)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        if self.terminal.get_frame().area() != area() {
            self.start_afresh()?;
        }
        self.terminal.draw(draw).map(drop)
    }

    /// After a resize, nothing is known of what the terminal shows.
    pub fn start_afresh(&mut self) -> io::Result<()> {
        execute!(io::stdout(), Clear(ClearType::All))?;
        *self.terminal = blank_terminal()?;
        Ok(())
    }

    pub fn is_told_to_stop(&self) -> bool {
        self.told_to_stop.load(Ordering::Relaxed)
    }
}

/// Left to find the size itself, ratatui fails on a terminal that reports none.
fn blank_terminal() -> io::Result<Terminal> {
    let options = TerminalOptions { viewport: Viewport::Fixed(area()) };
    Terminal::with_options(CrosstermBackend::new(BufWriter::new(io::stdout())), options)
}

fn area() -> Rect {
    let size = terminal::size().ok().filter(|(columns, rows)| *columns > 0 && *rows > 0);
    let (columns, rows) = size.unwrap_or((80, 24));
    Rect::new(0, 0, columns, rows)
}

impl Drop for Screen {
    fn drop(&mut self) {
        // These fail only if the terminal is gone.
        let _ = execute!(io::stdout(), DisableBracketedPaste);
        let _ = execute!(io::stdout(), cursor::Show, terminal::LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}
