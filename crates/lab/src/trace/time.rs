//! Times as programs and people record them.

use std::time::Duration;

use drift_guard_core::words::{parse_duration, quote};
use jiff::fmt::{rfc2822, strtime};
use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

/// What RFC 3339 and RFC 2822 leave out. None can be read with its day and month swapped.
const FORMATS: &[&str] = &[
    "%Y-%m-%d %H:%M:%S%.f %z",
    "%Y-%m-%d %H:%M:%S%.f %:z",
    "%Y/%m/%d %H:%M:%S%.f",
    "%Y/%m/%d %H:%M:%S%.f %z",
    "%d/%b/%Y:%H:%M:%S %z",
    "%a %b %d %H:%M:%S %Y %z",
];

pub(super) struct Time {
    /// Since 1970, or since any fixed moment.
    pub elapsed: Duration,
    /// For a date: whether it said its offset from UTC.
    pub has_offset: Option<bool>,
}

pub(super) fn parse(text: &str) -> Result<Time, String> {
    let text = text.trim();
    let plain = |elapsed| Time { elapsed, has_offset: None };
    let time = match text.parse::<f64>() {
        Ok(number) => of_number(number).map(plain),
        Err(_) => of_date(text).or_else(|| parse_duration(text).ok().map(plain)),
    };
    time.ok_or_else(|| {
        format!(
            "at is {}; expected seconds (12.5), a Unix time (1769851800000), a duration (\"1m 30s\") \
             or a date with the year first (\"2026-01-31T09:30:00+01:00\")",
            quote(text)
        )
    })
}

/// The size of a Unix time tells its unit: each range covers the years 1973 to 2286.
fn of_number(number: f64) -> Option<Duration> {
    match number {
        ..1e11 => Duration::try_from_secs_f64(number).ok(),
        1e11..1e13 => Some(Duration::from_micros((number * 1e3) as u64)),
        1e14..1e16 => Some(Duration::from_micros(number as u64)),
        1e17..1e19 => Some(Duration::from_micros((number / 1e3).round() as u64)),
        _ => None,
    }
}

fn of_date(text: &str) -> Option<Time> {
    let zone = [" UTC", " GMT"].iter().find_map(|name| text.strip_suffix(name));
    let date = zone.unwrap_or(text);
    let in_utc =
        |time: civil::DateTime| Some((TimeZone::UTC.to_timestamp(time).ok()?, zone.is_some()));
    let with_format = |format: &&str| {
        let parts = strtime::parse(format, date).ok()?;
        match parts.offset() {
            Some(_) => Some((parts.to_timestamp().ok()?, true)),
            None => in_utc(parts.to_datetime().ok()?),
        }
    };
    let (moment, has_offset) = (date.parse::<Timestamp>().ok().map(|it| (it, true)))
        .or_else(|| in_utc(date.parse().ok()?))
        .or_else(|| FORMATS.iter().find_map(with_format))
        .or_else(|| Some((rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?, true)))?;
    let elapsed = moment.as_duration().try_into().ok()?;
    Some(Time { elapsed, has_offset: Some(has_offset) })
}
