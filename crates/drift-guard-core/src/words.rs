//! Reading and writing names, sizes and durations as people type them.
//!
//! Shared with the workspace's other crates; outside the public contract.

use std::fmt;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, Visitor};

/// Whether two names differ only in letter case, outer spaces, or `-` against `_`.
pub fn same_word(a: &str, b: &str) -> bool {
    let fold = |byte: u8| if byte == b'-' { b'_' } else { byte.to_ascii_lowercase() };
    a.trim().bytes().map(fold).eq(b.trim().bytes().map(fold))
}

/// `did you mean "x"?` if one of `known` is close to `word`, else the whole list.
pub fn suggest(word: &str, known: &[&str]) -> String {
    let word: String = word.chars().take(64).collect::<String>().to_lowercase();
    let scored = known.iter().map(|name| (strsim::jaro_winkler(&word, name), name));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, name)) if score > 0.8 => format!("did you mean {name:?}?"),
        _ => format!("expected one of: {}", known.join(", ")),
    }
}

/// Input as an error shows it: quoted, escaped and short.
pub fn quote(input: &str) -> String {
    match input.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &input[..end]),
        None => format!("{input:?}"),
    }
}

/// Reads `30s`, `1h 5m` or a bare number of seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let text = text.trim();
    let duration = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // Lower case first: `5M` is five minutes to a person, and five months to the parser.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    };
    duration
        .ok_or_else(|| format!("{} is not a duration (write it as 500ms, 30s or 5m)", quote(text)))
}

/// Reads `8192`, `8 KiB` or `1MB`.
pub fn parse_bytes(text: &str) -> Result<usize, String> {
    let bytes = parse_size::parse_size(text.trim()).ok().and_then(|n| usize::try_from(n).ok());
    bytes.ok_or_else(|| format!("{} is not a size (write it as 8192, 8KiB or 1MiB)", quote(text)))
}

/// Shows a size in the largest unit that keeps it exact.
#[derive(Clone, Copy, Debug)]
pub struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            1 => f.write_str("1 byte"),
            n if n > 0 && n % (1 << 20) == 0 => write!(f, "{} MiB", n >> 20),
            n if n > 0 && n % (1 << 10) == 0 => write!(f, "{} KiB", n >> 10),
            n => write!(f, "{n} bytes"),
        }
    }
}

/// A string, number or boolean, as text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AsText;
        impl Visitor<'_> for AsText {
            type Value = String;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string, number or boolean")
            }
            fn visit_str<E>(self, value: &str) -> Result<String, E> {
                Ok(value.to_owned())
            }
            fn visit_u64<E>(self, value: u64) -> Result<String, E> {
                Ok(value.to_string())
            }
            fn visit_i64<E>(self, value: i64) -> Result<String, E> {
                Ok(value.to_string())
            }
            fn visit_f64<E>(self, value: f64) -> Result<String, E> {
                Ok(value.to_string())
            }
            fn visit_bool<E>(self, value: bool) -> Result<String, E> {
                Ok(value.to_string())
            }
        }
        deserializer.deserialize_any(AsText).map(Self)
    }
}

/// A duration that serde writes as `30s`, and reads from that or from a number of seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub Duration);

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

impl serde::Serialize for Span {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Scalar(text) = Scalar::deserialize(deserializer)?;
        parse_duration(&text).map(Self).map_err(de::Error::custom)
    }
}

/// Defines an enum whose variants are words: one spelling out, any letter case in.
macro_rules! word_enum {
    (
        $(#[$meta:meta])*
        $name:ident as $what:literal { $($(#[$variant_meta:meta])* $variant:ident = $word:literal,)+ }
    ) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$variant_meta])* $variant,)+ }

        impl $name {
            /// Every value.
            pub const ALL: &'static [Self] = &[$(Self::$variant),+];

            /// The word used in files, flags and output.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(text: &str) -> $crate::Result<Self> {
                use $crate::words::{quote, same_word, suggest};
                let found = Self::ALL.iter().find(|value| same_word(value.as_str(), text));
                found.copied().ok_or_else(|| {
                    let hint = suggest(text, &[$($word),+]);
                    $crate::Error::invalid($what, format!("{} is unknown; {hint}", quote(text)))
                })
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
                to.serialize_str(self.as_str())
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use word_enum;

/// `word` as it is typed into a shell.
pub(crate) fn shell_word(word: &str) -> String {
    if word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.@/:".contains(&byte)) {
        return word.into();
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
