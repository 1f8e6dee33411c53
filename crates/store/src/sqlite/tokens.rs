//! The table of tokens.

use drift_guard_core::store::{Intent, StoreResult, TokenTable};
use rusqlite::Params;

use super::store::Sqlite;
use super::table::{bytes, text};
use crate::format::announce_upgrade;

impl Sqlite {
    fn change_tokens(&self, sql: &str, values: impl Params + Copy) -> StoreResult<()> {
        let upgraded = self.patiently(Intent::Write, |database| {
            let transaction = database.begin(true)?;
            let upgrades = transaction.has_first_format;
            transaction.commit(|| database.connection().execute(sql, values).map(drop))?;
            Ok(upgrades)
        });
        if upgraded.map_err(|fault| fault.at(&self.file.path))? {
            announce_upgrade(self.file.path.display());
        }
        Ok(())
    }
}

impl TokenTable for Sqlite {
    fn all(&self) -> StoreResult<Vec<(String, Vec<u8>)>> {
        self.read(|connection, has_first_format| {
            if has_first_format {
                return Ok(Vec::new());
            }
            let mut rows = connection.prepare_cached("SELECT name, record FROM tokens")?;
            rows.query_map([], |row| Ok((text(row, 0)?, bytes(row, 1)?)))?.collect()
        })
    }

    fn add(&self, name: &str, record: &[u8]) -> StoreResult<bool> {
        self.change_tokens("INSERT OR IGNORE INTO tokens VALUES (?, ?)", (name, record))?;
        Ok(self.all()?.iter().any(|it| it.0 == name && it.1 == record))
    }

    fn remove(&self, name: &str) -> StoreResult<()> {
        self.change_tokens("DELETE FROM tokens WHERE name = ?", [name])
    }
}
