//! Paths and URLs.

use std::process::Command;

use drift_guard_store::{open, redact};

use crate::child::{Process, cast, program};
use crate::place::{mailbox, note, pending_texts};

#[test]
fn every_spelling_of_a_path_is_one_store() {
    let directory = tempfile::tempdir().unwrap();
    let path = format!("{}/my mail.db", directory.path().display());
    let spellings = [
        path.clone(),
        format!("\u{feff} {path}\r\n"),
        format!("sqlite://{path}"),
        format!("sqlite:{path}"),
        format!("SQLite://{}?Sync=FULL&timeout=1m", path.replace(' ', "%20")),
    ];
    for spelling in &spellings {
        mailbox(spelling).send(note("hello")).unwrap();
    }
    assert_eq!(pending_texts(&mailbox(&path)).len(), spellings.len());
}

#[test]
fn a_malformed_location_says_what_is_wrong_and_keeps_its_password() {
    for (location, words) in [
        ("", "it is empty"),
        ("sqlite://", "it is empty"),
        (":memory:", "needs a file"),
        ("sqlite://a.db?sync=always", "normal or full"),
        ("sqlite://a.db?snyc=full", "did you mean \"sync\""),
        ("sqlite://a.db?timeout=0", "from 1ms to 1h"),
        ("localhost:6379", "start with redis://"),
        ("me:hunter2@localhost:6379", "start with redis://"),
        ("reddis://:hunter2@host", "did you mean \"redis"),
        ("mysql://me:hunter2@host/db", "scheme is unknown"),
        ("postgre://me:hunter2@host/db", "did you mean \"postgres"),
        ("postgres:/me:hunter2@host/db", "starts with postgres://"),
        ("host=db user=me password=hunter2", "write it as a URL"),
        ("Host=db;Password=hunter2", "write it as a URL"),
        ("postgres://me:hunter2", "port is a number"),
        ("postgres://me:hunter2@host:0/db", "port is a number"),
        ("postgres://me:hunter2@a b/db", "host is missing or malformed"),
        ("postgres://me:hunter2@a,b,c/db?port=1,2", "one for each host"),
        ("postgres://host/db?password=hunter2&sslmod=require", "did you mean \"sslmode\""),
        ("postgres://host/db?password=a@hunter2", "%40"),
        ("postgres://host/db?password=hunter2%00", "zero byte"),
        ("postgres://host/db?password=hunter2&sslmode=yes", "verify-ca or verify-full"),
        ("postgres://host/db?sslmode=verify-ca", "needs sslrootcert"),
        ("postgres://host/db?sslmode=require&sslrootcert=system", "needs sslmode=verify-full"),
        ("postgres://host/db?sslcert=me.pem", "go together"),
        ("postgres://host/db?gssencmode=require", "not supported"),
        ("postgres://host/db?schema=a%22;DROP", "schema is up to 63"),
        ("postgres://host/db?timeout=0", "from 1ms to 1h"),
        ("redis:/:hunter2@host", "starts with redis://"),
        ("redis://:hunter2", "host is missing"),
        ("redis://me:hunter2", "port is a number"),
        ("redis://:hunter2@host:99999", "port is a number"),
        ("redis://:hunter2@host/first", "database"),
        ("redis://host?password=hunter2", "option is unknown"),
        ("redis://host?password=a@hunter2", "%40"),
        ("redis://:hunter2@a,b", "redis+cluster://"),
        ("redis+cluster://:hunter2@a,b/1", "only database 0"),
        ("redis://host?ca=ca.pem", "start with rediss"),
        ("rediss://host?cert=me.pem", "go together"),
        ("redis+sentinel://:hunter2@a,b/primary", "Sentinel is not supported"),
        ("redis+unix://:hunter2@redis.sock", "path is absolute"),
        ("unix:///run/redis.sock?db=first", "db is a number"),
    ] {
        let error = open(location).unwrap_err();
        let said = format!("{error} {error:?}");
        assert!(said.contains(words) && !said.contains("hunter2"), "{location}: {said}");
    }
}

#[test]
fn only_secrets_are_redacted() {
    for (location, shown) in [
        ("/home/me@work/mail.db", "/home/me@work/mail.db"),
        ("C:\\mail@work.db", "C:\\mail@work.db"),
        ("sqlite:///me@work/mail.db?sync=full", "sqlite:///me@work/mail.db?sync=full"),
        ("redis://host:6379/2", "redis://host:6379/2"),
        ("redis://secret@[::1]:6379", "redis://***@[::1]:6379"),
        ("redis://me:s@e/c?r#et@host", "redis://***@host"),
        ("redis+cluster://:secret@a:1,b:2", "redis+cluster://***@a:1,b:2"),
        ("postgres://me:secret@host/db?sslmode=require", "postgres://***@host/db?sslmode=require"),
        ("postgres:///db?host=/run/pg&password=secret", "postgres:///db?host=/run/pg&***"),
        ("host=db password=secret", "***"),
        ("user=ana/mail.db", "user=ana/mail.db"),
        ("rediss://host?ca=ca.pem&pass=secret", "rediss://host?ca=ca.pem&***"),
    ] {
        assert_eq!(redact(location), shown);
    }
}

#[test]
fn the_default_is_the_variable_or_else_the_state_directory() {
    for (store, state, expected) in [
        ("redis://host", "/state", "redis://host"),
        ("", "/state", "/state/drift-guard/mail.db"),
        (" ", "relative", "/home/me/.local/state/drift-guard/mail.db"),
    ] {
        let mut command = cast(Command::new(program()), &["default", expected]);
        command.envs([
            ("DRIFT_GUARD_STORE", store),
            ("XDG_STATE_HOME", state),
            ("HOME", "/home/me"),
        ]);
        Process(command.spawn().unwrap()).succeeds();
    }
}
