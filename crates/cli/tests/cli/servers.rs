//! A conversation between processes, on each store that has a server.

use drift_guard_testkit::{PostgresServer, RedisServer};

use crate::amend::race_against_takes;
use crate::sandbox::{Ran, Sandbox};

const SCRIPT: &str = "set -e
    seq 700000 > test.log
    drift-guard ask api 'why?' --from web --attach test.log > answer &
    drift-guard wait api
    drift-guard show api 1 | tail -n 700000 | cmp - test.log
    drift-guard reply api 1 'a typo'
    wait $!
    cat answer
    drift-guard broadcast stop --to '*' --from ci
    drift-guard log --json | wc -l";

fn converse(url: &str) {
    let sandbox = Sandbox::new();
    let said =
        Ran::of(sandbox.program("sh").args(["-c", SCRIPT]).env("DRIFT_GUARD_STORE", url)).ok();
    let broadcast = "api: queued as message 2\nweb: queued as message 2";
    assert_eq!(said, format!("queued as message 1 for web\na typo\n{broadcast}\n4\n"));
    race_against_takes(&sandbox, url, 16);
}

#[test]
fn on_redis() {
    converse(&RedisServer::start(&[]).url());
}

#[test]
fn on_postgres() {
    converse(&PostgresServer::start(&[]).url());
}
