//! Keeps what a later release stored, and this one does not know, through this one's rewrites.
//!
//! A record that is read is written out again, in memory. Usually that gives the same bytes, and
//! there is no more to do. If not, a rewrite applies only what has changed to the stored JSON. That
//! keeps unknown fields at any depth, and an unknown word for as long as its stand-in is left alone.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Result, Value};

/// An object in which one of these differs is another object (another message, batch, loan,
/// agent or block), and inherits nothing.
const IDENTITY: [&str; 7] = ["seq", "batch", "receipt", "number", "pid", "instance", "block"];

/// What one transaction has read and not wholly understood.
#[derive(Default)]
pub(crate) struct Unknown {
    records: BTreeMap<Vec<u8>, Original>,
    /// By `Seq`, since a message moves from record to record.
    entries: BTreeMap<u64, Original>,
}

struct Original {
    stored: Value,
    understood: Value,
}

impl Unknown {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.entries.is_empty()
    }

    /// Notes that the record at `key` held `json`, and was read as `value`.
    pub fn read(&mut self, key: &[u8], json: &[u8], value: &impl Serialize) -> Result<()> {
        let understood = serde_json::to_vec(value)?;
        if understood == json {
            return Ok(());
        }
        let stored: Value = serde_json::from_slice(json)?;
        let understood: Value = serde_json::from_slice(&understood)?;
        if understood != stored {
            self.note_entries(&stored, &understood);
            self.records.insert(key.to_vec(), Original { stored, understood });
        }
        Ok(())
    }

    /// A later record at `key` is a new one.
    pub fn deleted(&mut self, key: &[u8]) {
        self.records.remove(key);
    }

    /// The JSON to store for `value` at `key`.
    pub fn write(&self, key: &[u8], value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>> {
        if self.is_empty() {
            return serde_json::to_vec(value);
        }
        let mut value = serde_json::to_value(value)?;
        let record = self.records.get(key).map(|it| (&it.stored, &it.understood));
        self.merge(record, &mut value);
        serde_json::to_vec(&value)
    }

    fn note_entries(&mut self, stored: &Value, understood: &Value) {
        if let Some(seq) = seq_of_entry(understood) {
            let original = Original { stored: stored.clone(), understood: understood.clone() };
            self.entries.insert(seq, original);
        } else if let Value::Object(fields) = understood {
            fields.iter().for_each(|(name, field)| self.note_entries(&stored[name], field));
        } else if let Value::Array(items) = understood {
            items.iter().enumerate().for_each(|(at, item)| self.note_entries(&stored[at], item));
        }
    }

    /// Adds to `new` what its earlier self, as stored and as understood, had beyond our knowledge.
    fn merge(&self, earlier: Option<(&Value, &Value)>, new: &mut Value) {
        let entry = seq_of_entry(new).and_then(|seq| self.entries.get(&seq));
        let earlier = entry.map(|it| (&it.stored, &it.understood)).or(earlier);
        let (stored, understood) = earlier
            .filter(|(_, understood)| identity(understood) == identity(new))
            .unwrap_or((&Value::Null, &Value::Null));
        match new {
            Value::Object(fields) => {
                for (name, field) in fields.iter_mut() {
                    self.merge(stored.get(name).zip(understood.get(name)), field);
                }
                for (name, field) in stored.as_object().into_iter().flatten() {
                    if understood.get(name).is_none() {
                        fields.entry(name).or_insert_with(|| field.clone());
                    }
                }
            }
            Value::Array(items) => {
                for (at, item) in items.iter_mut().enumerate() {
                    let at = earlier_position(item, understood).unwrap_or(at);
                    self.merge(stored.get(at).zip(understood.get(at)), item);
                }
            }
            word if word == understood => word.clone_from(stored),
            _ => {}
        }
    }
}

fn seq_of_entry(value: &Value) -> Option<u64> {
    value.get("message").and(value["seq"].as_u64())
}

fn identity(value: &Value) -> [Option<&Value>; IDENTITY.len()] {
    IDENTITY.map(|name| value.get(name))
}

/// Where an item that has an identity stood in `list`.
fn earlier_position(item: &Value, list: &Value) -> Option<usize> {
    let list = list.as_array().filter(|_| identity(item).iter().any(Option::is_some))?;
    let unchanged = list.iter().position(|earlier| earlier == item);
    unchanged.or_else(|| list.iter().position(|earlier| identity(earlier) == identity(item)))
}
