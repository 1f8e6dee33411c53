//! Runs a throwaway Postgres server for the Python suites, until its standard input closes.
//!
//! It prints the server's URL. For each line of input, it kills the server, starts it again, and
//! prints the URL again.

use drift_guard_testkit::PostgresServer;

fn main() {
    let mut server = PostgresServer::start(&[]);
    println!("{}", server.url());
    for _ in std::io::stdin().lines().map_while(Result::ok) {
        server.restart();
        println!("{}", server.url());
    }
}
