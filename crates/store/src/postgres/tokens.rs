//! The table of tokens.

use drift_guard_core::store::{StoreResult, TokenTable};
use tokio_postgres::types::Type;

use super::Postgres;
use super::pool::{column, text};

impl TokenTable for Postgres {
    fn all(&self) -> StoreResult<Vec<(String, Vec<u8>)>> {
        self.with(|local| {
            let rows = local.pool.call("tokens_2()", &[])?;
            rows.iter().map(|row| Ok((text(row, 0)?, column(row, 1)?))).collect()
        })
    }

    fn add(&self, name: &str, record: &[u8]) -> StoreResult<bool> {
        self.with(|local| {
            let values = [(&name.as_bytes() as _, Type::BYTEA), (&record as _, Type::BYTEA)];
            let rows = local.pool.call("add_token_2($1, $2)", &values)?;
            rows.first().map_or(Ok(false), |row| column(row, 0))
        })
    }

    fn remove(&self, name: &str) -> StoreResult<()> {
        let name = name.as_bytes();
        self.with(|local| local.pool.call("remove_token_2($1)", &[(&name, Type::BYTEA)]).map(drop))
    }
}
