//! Making the schema on first use.

use drift_guard_core::StoreError;

use super::connection::Connection;
use super::error::{CallError, CallResult};
use crate::failure::other_format;
use crate::format::VERSION;

const OBJECTS: &str = include_str!("schema.sql");

/// Makes the schema unless it exists, and checks its format. `name` needs no escapes.
pub(super) fn ensure(connection: &mut Connection, name: &str) -> CallResult<()> {
    let objects = OBJECTS.replace("{schema}", &format!("\"{name}\""));
    // One request and one transaction, so a client that dies or stalls leaves nothing half made.
    // `IF NOT EXISTS` would need the right to create even what exists.
    let script = format!(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
         DO $make$ BEGIN
             PERFORM pg_advisory_xact_lock(hashtextextended('drift-guard {name}', 0));
             IF EXISTS (SELECT FROM pg_catalog.pg_tables
                        WHERE schemaname = '{name}' AND tablename = 'drift_guard_format') THEN
                 RETURN;
             END IF;
             IF NOT EXISTS (SELECT FROM pg_catalog.pg_namespace WHERE nspname = '{name}') THEN
                 CREATE SCHEMA \"{name}\";
             END IF;
             {objects}
         END $make$"
    );
    connection.execute(&script).map_err(|error| explain(error, name))?;
    let select = format!("SELECT max(version)::text FROM \"{name}\".drift_guard_format");
    let rows = connection.query(&select, &[])?;
    match rows.first().and_then(|row| row.try_get::<_, &str>(0).ok()) {
        Some(version) if version == VERSION.to_string() => Ok(()),
        other => Err(other_format(other.unwrap_or("none")).into()),
    }
}

/// Whether [`ensure`] has made it.
pub(super) fn exists(connection: &mut Connection, name: &str) -> CallResult<bool> {
    let select = format!(
        "SELECT 1 FROM pg_catalog.pg_tables
         WHERE schemaname = '{name}' AND tablename = 'drift_guard_format'"
    );
    Ok(!connection.query(&select, &[])?.is_empty())
}

fn explain(error: CallError, name: &str) -> CallError {
    let problem = if error.lacks_right() {
        format!(
            "the role may not make the store in the schema \"{name}\" (have an administrator run \
             CREATE SCHEMA \"{name}\" AUTHORIZATION the_role, or, if the schema exists, \
             GRANT USAGE, CREATE ON SCHEMA \"{name}\" TO the_role)"
        )
    } else if error.name_is_taken() {
        format!(
            "the schema \"{name}\" has another program's table with a name that the store needs \
             (choose another with ?schema=; nothing was changed)"
        )
    } else {
        return error;
    };
    StoreError::new(problem).into()
}
