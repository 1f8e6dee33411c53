//! Reading a log as tools really write it.

use anstyle_parse::{DefaultCharAccumulator, Parser, Perform};
use encoding_rs::UTF_8;

const ESCAPE: char = '\x1b';

/// About a tenth of compressed data is control characters, and far more of other binary files.
pub(super) fn is_binary(content: &[u8]) -> bool {
    let is_odd = |c: &char| c.is_ascii_control() && !matches!(*c, '\x07'..='\r' | ESCAPE);
    let text = UTF_8.decode(content).0;
    text.chars().filter(is_odd).count() > 2 + text.chars().count() / 25
}

pub(super) fn readable(content: &[u8]) -> String {
    let mut shown = Shown(String::with_capacity(content.len()));
    // Line by line, so that a sequence that was cut short hides no more than the rest of its line.
    for line in UTF_8.decode(content).0.split_inclusive('\n') {
        let text = line.trim_end_matches(['\r', '\n']);
        if text.contains(ESCAPE) {
            let mut parser = Parser::<DefaultCharAccumulator>::new();
            text.bytes().for_each(|byte| parser.advance(&mut shown, byte));
        } else {
            shown.0.push_str(text);
        }
        shown.0.extend(line.ends_with('\n').then_some('\n'));
    }
    shown.0
}

struct Shown(String);

impl Perform for Shown {
    fn print(&mut self, c: char) {
        self.0.push(c);
    }

    fn execute(&mut self, byte: u8) {
        self.0.extend(matches!(byte, b'\t' | b'\r').then_some(char::from(byte)));
    }
}
