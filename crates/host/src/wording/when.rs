//! A moment as people write it, and as they read it, in the local time zone.

use drift_guard_core::Timestamp;
use drift_guard_core::words::{parse_duration, quote};
use jiff::ZonedDateTime;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;

const DATES: &[&str] = &[
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",
    "%m-%d-%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y",
];
const TIMES: &[&str] = &["", " %H:%M", " %H:%M:%S%.f", " %I %p", " %I:%M %p", " %I:%M:%S %p"];
const ZONES: &[&str] = &["", " %z", " %:z"];
const WEEKDAYS: &[&str] = &["", "%a ", "%A "];
/// As `date` and `git log` print it.
const WHOLE: &[&str] = &["%a %b %d %H:%M:%S %z %Y", "%a %b %d %H:%M:%S %Y %z"];

/// Such as `2026-03-01 14:30:05`.
pub fn show(at: Timestamp) -> String {
    match jiff::Timestamp::from_millisecond(at.as_millis() as i64) {
        Ok(at) => at.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string(),
        Err(_) => at.as_millis().to_string(),
    }
}

/// Reads a time ago (`10m`), a date, a time of today, both, or a Unix time.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    let millis =
        millis_of(text, &ZonedDateTime::now()).map_err(|why| format!("{} {why}", quote(text)))?;
    Ok(Timestamp::from_millis(millis.max(0) as u64))
}

fn millis_of(text: &str, now: &ZonedDateTime) -> Result<i64, &'static str> {
    let text = with_decimal_point(text);
    let words: Vec<_> = text.split(|c: char| c == ',' || c.is_whitespace()).collect();
    let text = words.join(" ").trim().to_lowercase();
    if let Ok(number) = text.trim_start_matches('@').parse::<f64>() {
        match number {
            1e11..1e15 => return Ok(number as i64),
            1e8..1e11 => return Ok((number * 1000.0) as i64),
            1e7..1e8 => {}
            _ => return Err("has no unit (write it as 30s, 10m or 2h)"),
        }
    } else if let Ok(ago) = parse_duration(text.trim_end_matches("ago")) {
        let ago = i64::try_from(ago.as_millis()).unwrap_or(i64::MAX);
        return Ok(now.timestamp().as_millisecond() - ago);
    } else if text == "now" {
        return Ok(now.timestamp().as_millisecond());
    }
    let text = spell_out(&text, now);
    let mut found = readings(&text, now.time_zone());
    if found.is_empty() {
        found = readings(&format!("{} {text}", now.date()), now.time_zone());
    }
    match found[..] {
        [only] => Ok(only),
        [] => Err("is not a time (write it as 10m, 14:30, yesterday or 2026-03-01 14:30)"),
        _ => Err("could have the day or the month first (write it as 2026-03-01)"),
    }
}

/// Python's logging and log4j write `12:00:00,123`.
fn with_decimal_point(text: &str) -> String {
    let mut text = text.to_owned();
    let is_fraction = |it: &[u8]| matches!(it, [b':', _, _, b':', _, _, b',', b'0'..=b'9']);
    if let Some(at) = text.as_bytes().windows(8).position(is_fraction) {
        text.replace_range(at + 6..at + 7, ".");
    }
    text
}

/// Replaces the words and letters that stand for a date, a space or an offset.
fn spell_out(text: &str, now: &ZonedDateTime) -> String {
    let yesterday = now.date().yesterday().unwrap_or(now.date());
    let mut spelt = String::new();
    for c in text.chars() {
        match c {
            't' if spelt.ends_with(|it: char| it.is_ascii_digit()) => spelt.push(' '),
            'z' => spelt.push_str(" +0000"),
            _ => spelt.push(c),
        }
    }
    spelt
        .replace("today", &now.date().to_string())
        .replace("yesterday", &yesterday.to_string())
        .replace("utc", "+0000")
        .replace("gmt", "+0000")
}

/// The different moments that `text` can mean.
fn readings(text: &str, local: &TimeZone) -> Vec<i64> {
    let formats =
        [WEEKDAYS, DATES, TIMES, ZONES].iter().fold(vec![String::new()], |starts, ends| {
            starts
                .iter()
                .flat_map(|start| ends.iter().map(move |end| format!("{start}{end}")))
                .collect()
        });
    let read = |format: &str| {
        let parts = strtime::parse(format, text).ok()?;
        // `%Y` would take the 26 of 01/03/26 for a year.
        let moment = parts.to_datetime().ok().filter(|it| it.year() >= 1970)?;
        let zone = parts.offset().map_or(local.clone(), TimeZone::fixed);
        Some(zone.to_timestamp(moment).ok()?.as_millisecond())
    };
    let formats = formats.iter().map(String::as_str).chain(WHOLE.iter().copied());
    let mut found: Vec<i64> = formats.filter_map(read).collect();
    found.sort_unstable();
    found.dedup();
    found
}
