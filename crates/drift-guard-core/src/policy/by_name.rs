//! Settings by name and as text, so that files, flags and Python all read them alike.

use std::fmt;
use std::time::Duration;

use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Policy;
use crate::words::{Scalar, Span, parse_bytes, parse_duration, quote, same_word, suggest};
use crate::{Error, Result};

impl Policy {
    /// The names that [`set`](Self::set) knows.
    pub const SETTINGS: &'static [&'static str] = &[
        "max_messages",
        "max_bytes",
        "boundary_bytes",
        "overflow",
        "dedup",
        "site",
        "leftover",
        "tag",
        "lease",
        "block_timeout",
        "max_wakes",
        "history",
        "log_bytes",
        "forget_after",
        "attachment_bytes",
        "max_hops",
        "wake_idle",
        "user_mail",
        "look_alikes",
    ];

    /// Changes one setting from text: `set("lease", "90s")`, `set("max_bytes", "1 MiB")`. An
    /// unknown name is an error that names the nearest one.
    pub fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let name = known_setting(name)?;
        let invalid = |problem: String| Error::invalid(name, problem);
        match name {
            "max_messages" => self.max_messages = parse_count(value).map_err(invalid)?,
            "max_bytes" => self.max_bytes = parse_bytes(value).map_err(invalid)?,
            "boundary_bytes" => self.boundary_bytes = parse_bytes(value).map_err(invalid)?,
            "overflow" => self.overflow = value.parse()?,
            // YAML and Python users write `off` as a boolean.
            "dedup" if same_word(value, "false") => self.dedup = super::Dedup::Off,
            "dedup" => self.dedup = value.parse()?,
            "site" => self.site = value.parse()?,
            "leftover" => self.leftover = value.parse()?,
            "tag" => self.tag = parse_switch(value).map_err(invalid)?,
            "lease" => self.lease = parse_duration(value).map_err(invalid)?,
            "block_timeout" => self.block_timeout = parse_duration(value).map_err(invalid)?,
            "max_wakes" => self.max_wakes = parse_count(value).map_err(invalid)?,
            "log_bytes" => self.log_bytes = parse_bytes(value).map_err(invalid)?,
            "forget_after" => self.forget_after = parse_duration_or_off(value).map_err(invalid)?,
            "attachment_bytes" => self.attachment_bytes = parse_bytes(value).map_err(invalid)?,
            "max_hops" => self.max_hops = parse_count(value).map_err(invalid)?,
            "wake_idle" if same_word(value, "false") => self.wake_idle = super::WakeIdle::Off,
            "wake_idle" => self.wake_idle = value.parse()?,
            "user_mail" => self.user_mail = value.parse()?,
            "look_alikes" => self.look_alikes = value.parse()?,
            _ => self.history = parse_count(value).map_err(invalid)?,
        }
        Ok(())
    }
}

fn known_setting(name: &str) -> Result<&'static str> {
    let found = Policy::SETTINGS.iter().find(|known| same_word(known, name));
    found.copied().ok_or_else(|| {
        let hint = suggest(name, Policy::SETTINGS);
        Error::invalid("setting", format!("{} is unknown; {hint}", quote(name)))
    })
}

fn parse_count(text: &str) -> Result<usize, String> {
    text.trim().replace('_', "").parse().map_err(|_| format!("{} is not a count", quote(text)))
}

fn parse_duration_or_off(text: &str) -> Result<Option<Duration>, String> {
    let is_off = ["off", "never", "none", "false"].iter().any(|word| same_word(text, word));
    if is_off { Ok(None) } else { parse_duration(text).map(Some) }
}

fn parse_switch(text: &str) -> Result<bool, String> {
    match text.trim().to_lowercase().as_str() {
        "on" | "true" | "yes" | "1" => Ok(true),
        "off" | "false" | "no" | "0" => Ok(false),
        _ => Err(format!("{} is neither on nor off", quote(text))),
    }
}

impl Serialize for Policy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(Self::SETTINGS.len()))?;
        map.serialize_entry("max_messages", &self.max_messages)?;
        map.serialize_entry("max_bytes", &self.max_bytes)?;
        map.serialize_entry("boundary_bytes", &self.boundary_bytes)?;
        map.serialize_entry("overflow", &self.overflow)?;
        map.serialize_entry("dedup", &self.dedup)?;
        map.serialize_entry("site", &self.site)?;
        map.serialize_entry("leftover", &self.leftover)?;
        map.serialize_entry("tag", &self.tag)?;
        map.serialize_entry("lease", &Span(self.lease))?;
        map.serialize_entry("block_timeout", &Span(self.block_timeout))?;
        map.serialize_entry("max_wakes", &self.max_wakes)?;
        map.serialize_entry("history", &self.history)?;
        map.serialize_entry("log_bytes", &self.log_bytes)?;
        match self.forget_after {
            Some(idle) => map.serialize_entry("forget_after", &Span(idle))?,
            None => map.serialize_entry("forget_after", "off")?,
        }
        map.serialize_entry("attachment_bytes", &self.attachment_bytes)?;
        map.serialize_entry("max_hops", &self.max_hops)?;
        map.serialize_entry("wake_idle", &self.wake_idle)?;
        map.serialize_entry("user_mail", &self.user_mail)?;
        map.serialize_entry("look_alikes", &self.look_alikes)?;
        map.end()
    }
}

/// Reads a map of settings over the defaults, and validates the result.
impl<'de> Deserialize<'de> for Policy {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Settings)
    }
}

struct Settings;

impl<'de> Visitor<'de> for Settings {
    type Value = Policy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of policy settings")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Policy, A::Error> {
        let mut policy = Policy::default();
        while let Some(name) = map.next_key::<String>()? {
            map.next_value_seed(Setting { policy: &mut policy, name: &name })?;
        }
        policy.validate().map_err(de::Error::custom)?;
        Ok(policy)
    }
}

/// Fails while the value is being read, so that the format can name its line.
struct Setting<'a> {
    policy: &'a mut Policy,
    name: &'a str,
}

impl<'de> DeserializeSeed<'de> for Setting<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        let name = known_setting(self.name).map_err(de::Error::custom)?;
        let Scalar(value) = Scalar::deserialize(deserializer)?;
        self.policy.set(name, &value).map_err(de::Error::custom)
    }
}
