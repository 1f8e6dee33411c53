//! A store's records, read and written behind its back.

use std::collections::BTreeMap;

use rusqlite::Connection;
use serde_json::Value;

use crate::place::Place;

/// The format of the file, or of the Redis mailbox `coder`.
pub fn format(place: &Place) -> i64 {
    #[cfg(feature = "redis-tests")]
    if let Some(server) = &place.server {
        return server.run("HGET drift-guard:{coder}:records #format");
    }
    #[cfg(feature = "postgres-tests")]
    if let Some(server) = &place.postgres {
        return server.run("TABLE drift_guard.drift_guard_format")[0].parse().unwrap();
    }
    let file = Connection::open(place.path()).unwrap();
    file.query_row("PRAGMA user_version", [], |row| row.get(0)).unwrap()
}

pub fn all(place: &Place, mailbox: &str) -> BTreeMap<Vec<u8>, Value> {
    let records = rows(place, mailbox).into_iter().filter(|(key, _)| key[0] != b'#');
    let json = |value: &[u8]| serde_json::from_slice(&value[..value.len() - 4]).unwrap();
    records.map(|(key, value)| (key, json(&value))).collect()
}

fn rows(place: &Place, mailbox: &str) -> Vec<(Vec<u8>, Vec<u8>)> {
    #[cfg(feature = "redis-tests")]
    if let Some(server) = &place.server {
        return server.run(&format!("HGETALL drift-guard:{{{mailbox}}}:records"));
    }
    #[cfg(feature = "postgres-tests")]
    if let Some(server) = &place.postgres {
        let select = "SELECT key, value FROM drift_guard.records WHERE mailbox = $1
                      UNION ALL SELECT 'n', root FROM drift_guard.mailboxes WHERE name = $1";
        let rows = server.connect().call(async |it| it.query(select, &[&mailbox.as_bytes()]).await);
        return rows.iter().map(|row| (row.get(0), row.get(1))).collect();
    }
    let file = Connection::open(place.path()).unwrap();
    let mut select = file.prepare("SELECT key, value FROM records WHERE mailbox = ?").unwrap();
    let rows = select.query_map([mailbox], |row| Ok((row.get(0)?, row.get(1)?))).unwrap();
    rows.map(Result::unwrap).collect()
}

/// Handles that are open may not notice.
pub fn put(place: &Place, mailbox: &str, key: &[u8], value: &Value) {
    let mut bytes = value.to_string().into_bytes();
    bytes.extend(crc32fast::hash(&[key, &bytes].concat()).to_be_bytes());
    #[cfg(feature = "redis-tests")]
    if let Some(server) = &place.server {
        let [records, index] =
            ["records", "index"].map(|part| format!("drift-guard:{{{mailbox}}}:{part}"));
        let mut commands = redis::pipe();
        commands.hset(records, key, bytes);
        if key != b"n" {
            commands.zadd(index, key, 0);
        }
        return commands.exec(&mut server.connect()).unwrap();
    }
    #[cfg(feature = "postgres-tests")]
    if let Some(server) = &place.postgres {
        let write = if key == b"n" {
            "UPDATE drift_guard.mailboxes SET root = $3 WHERE name = $1 AND $2 = 'n'::bytea"
        } else {
            "INSERT INTO drift_guard.records VALUES ($1, $2, $3)
             ON CONFLICT (mailbox, key) DO UPDATE SET value = $3"
        };
        let client = server.connect();
        client.call(async |it| it.execute(write, &[&mailbox.as_bytes(), &key, &bytes]).await);
        return;
    }
    let file = Connection::open(place.path()).unwrap();
    file.execute("REPLACE INTO records VALUES (?, ?, ?)", (mailbox, key, bytes)).unwrap();
}
