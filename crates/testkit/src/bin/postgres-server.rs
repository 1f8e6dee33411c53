//! Runs a throwaway Postgres server for the Python suites, until its standard input closes.
//! It prints the server's URL.

use drift_guard_testkit::PostgresServer;

fn main() {
    let server = PostgresServer::start(&[]);
    println!("{}", server.url());
    std::io::stdin().lines().map_while(Result::ok).for_each(drop);
}
