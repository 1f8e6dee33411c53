//! Reading a log as tools really write it.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use encoding_rs::{Encoding, UTF_8};

const ESCAPE: char = '\x1b';

/// About a tenth of compressed data is control characters, and far more of other binary files.
pub(super) fn is_binary(content: &[u8]) -> bool {
    let is_odd = |c: &char| c.is_ascii_control() && !matches!(*c, '\x07'..='\r' | ESCAPE);
    let text = UTF_8.decode(content).0;
    text.chars().filter(is_odd).count() > 2 + text.chars().count() / 25
}

/// Whether over a hundredth is not UTF-8, beyond a character that was cut at each end.
pub(super) fn is_garbled(content: &[u8]) -> bool {
    let is_utf16 = Encoding::for_bom(content).is_some_and(|(encoding, _)| encoding != UTF_8);
    let invalid = content.utf8_chunks().map(|chunk| chunk.invalid().len());
    !is_utf16 && invalid.sum::<usize>() > 6 + content.len() / 100
}

pub(super) fn readable(content: &[u8]) -> String {
    let (mut shown, mut row) = (String::with_capacity(content.len()), Row::default());
    // Line by line, so that a sequence that was cut short hides no more than the rest of its line.
    for line in UTF_8.decode(content).0.split_inclusive('\n') {
        let text = line.trim_end_matches(['\r', '\n']);
        if text.contains([ESCAPE, '\r']) {
            let mut parser = Parser::<DefaultCharAccumulator>::new();
            text.bytes().for_each(|byte| parser.advance(&mut row, byte));
            shown.extend(&row.cells);
            row.clear();
        } else {
            shown.push_str(text);
        }
        shown.extend(line.ends_with('\n').then_some('\n'));
    }
    shown
}

/// One row of a terminal, which a progress bar draws again and again.
#[derive(Default)]
struct Row {
    cells: Vec<char>,
    cursor: usize,
}

impl Row {
    fn clear(&mut self) {
        self.cells.clear();
        self.cursor = 0;
    }
}

impl Perform for Row {
    fn print(&mut self, c: char) {
        match self.cells.get_mut(self.cursor) {
            Some(cell) => *cell = c,
            None => self.cells.push(c),
        }
        self.cursor += 1;
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.print('\t'),
            b'\r' => self.cursor = 0,
            _ => {}
        }
    }

    /// `G` moves to a column, and `K` erases the rest of the row or all of it.
    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        match (action, params.iter().flatten().next().unwrap_or(&0)) {
            (b'G', 0 | 1) => self.cursor = 0,
            (b'K', 0) => self.cells.truncate(self.cursor),
            (b'K', 2) => self.clear(),
            _ => {}
        }
    }
}
