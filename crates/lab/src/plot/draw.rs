//! A timeline as SVG: a lane for each mode, and in it a line for each sender.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::error::Error;

use plotters::coord::Shift;
use plotters::coord::ranged1d::Ranged;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::timeline::{Journey, Lane, Timeline, Work};
use crate::Outcome;
use crate::table::{grouped, one_line};

type Drawn<T = ()> = Result<T, Box<dyn Error>>;

const WIDTH: i32 = 1000;
/// Where the time axis begins and ends.
const LEFT: i32 = 240;
const RIGHT: i32 = 700;
const TOP: i32 = 64;
const LINE: i32 = 15;
const GAP: i32 = 12;
const AXIS: i32 = 40;
/// Any more senders share one line.
const MAX_SENDERS: usize = 5;

/// Okabe-Ito colours, which colour-blind readers can tell apart.
const READ: RGBColor = RGBColor(0, 114, 178);
const LOST: RGBColor = RGBColor(213, 94, 0);
const EXTRA: RGBColor = RGBColor(230, 159, 0);
const DARK: RGBColor = RGBColor(105, 105, 105);
const LIGHT: RGBColor = RGBColor(215, 215, 215);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Symbol {
    Sent,
    Read,
    Waits,
    Lost,
}

struct Page<'a> {
    area: DrawingArea<SVGBackend<'a>, Shift>,
    seconds: RangedCoordf64,
    /// The senders that have a line of their own.
    senders: Vec<&'a str>,
    lines: i32,
}

impl Timeline {
    /// The picture.
    pub fn svg(&self) -> crate::Result<String> {
        svg(self).map_err(|error| crate::Error::input(format!("cannot draw the plot: {error}")))
    }
}

fn svg(timeline: &Timeline) -> Drawn<String> {
    let bars = timeline.lanes.iter().flat_map(|lane| &lane.bars);
    let seconds = (0.0..bars.fold(0.001, |end, bar| bar.to.max(end))).into();
    let (senders, has_others) = senders(&timeline.lanes[0].messages);
    let lines = (senders.len() + usize::from(has_others)) as i32;
    let lane_height = (lines.max(1) + 1) * LINE + GAP;
    let bottom = TOP + lane_height * timeline.lanes.len() as i32;
    let mut svg = String::new();
    {
        let size = (WIDTH as u32, (bottom + AXIS) as u32);
        let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        area.fill(&WHITE)?;
        let page = Page { area, seconds, senders, lines };
        page.text(&one_line(&timeline.title, 110), (10, 18), font(19, HPos::Left))?;
        page.legend()?;
        for (lane, top) in timeline.lanes.iter().zip((TOP..).step_by(lane_height as usize)) {
            page.lane(lane, top)?;
        }
        page.axis(bottom)?;
        page.area.present()?;
    }
    Ok(svg)
}

/// Those who sent most, in the order of their first messages, and whether there are others.
fn senders(messages: &[Journey]) -> (Vec<&str>, bool) {
    let mut counts = BTreeMap::<&str, (Reverse<usize>, usize)>::new();
    for (index, message) in messages.iter().enumerate() {
        counts.entry(&message.sender).or_insert((Reverse(0), index)).0.0 += 1;
    }
    let mut names: Vec<&str> = counts.keys().copied().collect();
    names.sort_by_key(|name| counts[name]);
    names.truncate(MAX_SENDERS);
    names.sort_by_key(|name| counts[name].1);
    (names, counts.len() > MAX_SENDERS)
}

fn font(size: i32, side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center))
}

impl Page<'_> {
    fn x(&self, seconds: f64) -> i32 {
        self.seconds.map(&seconds, (LEFT, RIGHT))
    }

    fn text(&self, text: &str, at: (i32, i32), style: TextStyle<'_>) -> Drawn {
        Ok(self.area.draw_text(text, &style, at)?)
    }

    fn rule(&self, from: (i32, i32), to: (i32, i32), colour: RGBColor) -> Drawn {
        Ok(self.area.draw(&PathElement::new([from, to], colour))?)
    }

    fn bar(&self, work: Work, (left, right): (i32, i32), y: i32) -> Drawn {
        let style = match work {
            Work::Model => DARK.filled(),
            Work::ExtraCall => EXTRA.filled(),
            Work::Tool => LIGHT.filled(),
            Work::SkippedTool => LOST.stroke_width(1),
        };
        Ok(self
            .area
            .draw(&Rectangle::new([(left, y - 5), ((right - 1).max(left + 1), y + 5)], style))?)
    }

    fn symbol(&self, symbol: Symbol, at: (i32, i32)) -> Drawn {
        let (x, y) = at;
        Ok(match symbol {
            Symbol::Sent => self.area.draw(&Circle::new(at, 3, BLACK.filled())),
            Symbol::Read => {
                self.area.draw(&Polygon::new([(x - 5, y - 4), (x + 5, y - 4), (x, y + 6)], READ))
            }
            Symbol::Waits => {
                self.area.draw(&Polygon::new([(x - 4, y - 5), (x + 5, y), (x - 4, y + 5)], DARK))
            }
            Symbol::Lost => self.area.draw(&Cross::new(at, 5, LOST.stroke_width(2))),
        }?)
    }

    fn legend(&self) -> Drawn {
        let y = TOP - 20;
        let bars = [
            (10, Work::Model, "model call"),
            (115, Work::Tool, "tool"),
            (185, Work::ExtraCall, "extra model call"),
            (325, Work::SkippedTool, "skipped tool"),
        ];
        for (x, work, name) in bars {
            self.bar(work, (x, x + 20), y)?;
            self.text(name, (x + 25, y), font(15, HPos::Left))?;
        }
        let symbols = [
            (470, Symbol::Sent, "sent"),
            (535, Symbol::Read, "read"),
            (600, Symbol::Waits, "waits for a later run"),
            (755, Symbol::Lost, "never read"),
        ];
        for (x, symbol, name) in symbols {
            self.symbol(symbol, (x, y))?;
            self.text(name, (x + 11, y), font(15, HPos::Left))?;
        }
        Ok(())
    }

    fn axis(&self, y: i32) -> Drawn {
        self.rule((LEFT, y), (RIGHT, y), BLACK)?;
        for seconds in self.seconds.key_points(8) {
            let x = self.x(seconds);
            self.rule((x, y), (x, y + 4), BLACK)?;
            self.text(
                &format!("{}", (seconds * 1e4).round() / 1e4),
                (x, y + 15),
                font(14, HPos::Center),
            )?;
        }
        self.text("seconds", (RIGHT + 24, y + 15), font(14, HPos::Left))
    }

    fn lane(&self, lane: &Lane, top: i32) -> Drawn {
        self.rule((10, top), (WIDTH - 10, top), LIGHT)?;
        let y = |line: i32| top + GAP + line * LINE;
        self.text(&lane.name[0], (10, y(0) + 2), font(17, HPos::Left))?;
        self.text(&lane.name[1], (10, y(1) + 3), font(14, HPos::Left).color(&DARK))?;
        // Whatever falls on the same pixels is drawn once, so that the file stays small.
        let mut drawn = HashSet::new();
        for bar in &lane.bars {
            let ends = (self.x(bar.from), self.x(bar.to));
            if drawn.insert((bar.work, ends)) {
                self.bar(bar.work, ends, y(self.lines))?;
            }
        }
        let largest = format!("largest request: {} bytes of mail", grouped(lane.largest_request));
        self.text(&largest, (RIGHT + 24, y(self.lines)), font(14, HPos::Left).color(&DARK))?;
        let end = lane.bars.iter().fold(0.0, |end, bar| bar.to.max(end));
        for line in 0..self.lines {
            let name = self.senders.get(line as usize).copied();
            let is_here = |it: &&Journey| {
                name.map_or(!self.senders.contains(&&*it.sender), |name| name == it.sender)
            };
            self.text(
                &one_line(name.unwrap_or("others"), 13),
                (LEFT - 10, y(line)),
                font(14, HPos::Right),
            )?;
            self.messages(lane.messages.iter().filter(is_here), end, y(line))?;
        }
        Ok(())
    }

    /// One sender's, with their fates in words beside them. The lane's last bar ends at `end`.
    fn messages<'m>(&self, messages: impl Iterator<Item = &'m Journey>, end: f64, y: i32) -> Drawn {
        let (mut symbols, mut waits) = (BTreeSet::new(), BTreeMap::<i32, i32>::new());
        let mut fates = BTreeMap::<(Symbol, &str), usize>::new();
        for message in messages {
            let (sent, (symbol, words)) = (self.x(message.sent), fate(message, end));
            let until = match symbol {
                Symbol::Read => self.x(message.read.unwrap_or(end)),
                Symbol::Waits => RIGHT + 10,
                Symbol::Sent | Symbol::Lost => sent,
            };
            symbols.extend([(Symbol::Sent, sent), (symbol, until)]);
            waits.entry(until).and_modify(|since| *since = sent.min(*since)).or_insert(sent);
            *fates.entry((symbol, words)).or_default() += 1;
        }
        for (until, since) in waits.into_iter().filter(|(until, since)| until > since) {
            self.rule((since, y), (until, y), if until > RIGHT { DARK } else { READ })?;
        }
        // A run of crosses must not hide a reading.
        let mut symbols = Vec::from_iter(symbols);
        symbols.sort_by_key(|(symbol, _)| *symbol == Symbol::Read);
        symbols.into_iter().try_for_each(|(symbol, x)| self.symbol(symbol, (x, y)))?;
        let colour =
            if fates.keys().any(|(symbol, _)| *symbol == Symbol::Lost) { LOST } else { BLACK };
        let fates: Vec<String> = fates
            .iter()
            .map(|((_, words), &count)| format!("{} {words}", grouped(count)))
            .collect();
        self.text(&fates.join(", "), (RIGHT + 24, y), font(14, HPos::Left).color(&colour))
    }
}

fn fate(message: &Journey, end: f64) -> (Symbol, &'static str) {
    match (message.read, message.outcome) {
        (Some(at), _) if at < end => (Symbol::Read, "read"),
        (Some(_), _) => (Symbol::Waits, "read later"),
        (None, Outcome::Held | Outcome::Blocked) => (Symbol::Waits, "held"),
        (None, Outcome::Returned) => (Symbol::Waits, "returned"),
        (None, Outcome::Duplicate | Outcome::Superseded) => (Symbol::Sent, "stale"),
        (None, Outcome::Accepted) => (Symbol::Lost, "lost silently"),
        (None, Outcome::Refused) => (Symbol::Lost, "refused"),
        (None, Outcome::Evicted) => (Symbol::Lost, "evicted"),
        (None, Outcome::Expired) => (Symbol::Lost, "expired"),
    }
}
