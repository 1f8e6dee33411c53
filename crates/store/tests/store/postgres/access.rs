//! URLs, passwords, rights and TLS.

use std::fs;
use std::process::Command;

use drift_guard_core::StoreErrorKind::Other;
use drift_guard_testkit::PostgresServer;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::assert_kind;
use crate::child::{Process, cast, program};
use crate::place::{self, mailbox, note, pending_texts};

#[test]
fn every_spelling_of_a_url_is_one_store() {
    let server = PostgresServer::start(&[]);
    server.run(r"CREATE ROLE agent LOGIN SUPERUSER PASSWORD 'hunter2@/:# ''\'");
    let (port, socket) = (server.port, server.socket_directory().display().to_string());
    let (secret, escaped) = (r"hunter2@/:# '\", "hunter2%40%2F%3A%23%20%27%5C");
    let at = format!("127.0.0.1:{port}/postgres");
    let spellings = [
        format!("postgres://agent:{secret}@{at}?"),
        format!("\u{feff} PostgreSQL://agent:{escaped}@{at}?"),
        format!("postgresql+psycopg://{at}?user=agent&password={escaped}"),
        format!(
            "postgres://postgres@{at}?sslmode=disable&connect_timeout=60&application_name=a%20b"
        ),
        format!(
            "postgres://postgres@{at}?pgbouncer=true&channel_binding=prefer&keepalives_count=3"
        ),
        format!(
            "postgres://postgres@{at}?options=-c%20work_mem%3D8MB&target_session_attrs=primary"
        ),
        format!("postgres://postgres@127.0.0.1:{port}?ssl=false"),
        format!("postgres:///postgres?host={socket}&port={port}&user=postgres&sslmode=require"),
        format!("postgres://postgres@{}:{port}?dbname=postgres", socket.replace('/', "%2F")),
        format!("postgres://postgres@/postgres?host={socket}/missing,127.0.0.1&port={port}"),
        format!("postgres://postgres@/postgres?hostaddr=127.0.0.1&port={port}"),
    ];
    for spelling in &spellings {
        mailbox(&format!("{spelling}&timeout=60s")).send(note("hello")).unwrap();
    }
    let mut command = cast(Command::new(program()), &["send-one", "postgres://?timeout=60s", "hi"]);
    command.envs([("PGUSER", "agent"), ("PGPASSWORD", secret), ("PGDATABASE", "postgres")]);
    command.envs([("PGHOST", "127.0.0.1"), ("PGPORT", &port.to_string())]);
    Process(command.spawn().unwrap()).succeeds();
    assert_eq!(mailbox(&server.url()).pending().unwrap(), spellings.len() + 1);
}

#[test]
fn a_refused_login_says_why_and_shows_no_password() {
    let server = PostgresServer::start(&[]);
    server.run("CREATE ROLE agent LOGIN PASSWORD 'hunter2'");
    let mut said = String::new();
    for (credentials, rest, words) in [
        ("agent", "postgres?", "wants a password"),
        ("agent:hunter2-not", "postgres?", "refused the user name or password"),
        ("hunter2:agent", "postgres?", "refused the user name or password"),
        ("agent", "postgres?password=hunter2-not", "refused the user name or password"),
        ("agent:hunter2", "other?", "database \"other\" does not exist"),
        ("agent:hunter2", "postgres?sslmode=require", "does not support TLS"),
    ] {
        let url = format!("postgres://{credentials}@127.0.0.1:{}/{rest}&timeout=60s", server.port);
        said += &format!("{:?}", place::store(&url));
        said += &assert_kind(mailbox(&url).pending(), Other, words);
    }
    let error =
        drift_guard_store::open("postgres://me:hunter2@host?connect_timeout=soon").unwrap_err();
    assert!(error.to_string().contains("invalid value for option `connect_timeout`"), "{error}");
    said += &error.to_string();
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn a_role_is_told_what_it_lacks_and_the_advice_works() {
    let server = PostgresServer::start(&[]);
    server.run("CREATE ROLE owner LOGIN PASSWORD 'a'; CREATE ROLE agent LOGIN PASSWORD 'a'");
    let as_role = |role: &str| mailbox(&server.url().replace("postgres@", &format!("{role}:a@")));
    let advice = "CREATE SCHEMA \"drift_guard\" AUTHORIZATION";
    assert_kind(as_role("owner").send(note("no")), Other, advice);
    server.run(&format!("{advice} owner"));
    as_role("owner").send(note("first")).unwrap();

    assert_kind(as_role("agent").send(note("no")), Other, "needs USAGE on the schema");
    // The manual's own statements.
    let manual = include_str!("../../../../../docs/postgres.md");
    server.run(manual.split("```sql").nth(1).unwrap().split("```").next().unwrap());
    let agent = as_role("agent");
    agent.send(note("second")).unwrap();
    assert_eq!(agent.take().unwrap().unwrap().commit().unwrap().delivered, 2);
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

/// A certificate and its key.
fn issue(issuer: &CertifiedIssuer<'_, KeyPair>, name: &str) -> (String, String) {
    let (mut parameters, keys) =
        (CertificateParams::new([name.into()]).unwrap(), KeyPair::generate().unwrap());
    parameters.distinguished_name.push(DnType::CommonName, name);
    (parameters.signed_by(&keys, issuer).unwrap().pem(), keys.serialize_pem())
}

/// It refuses any connection without TLS. The role `machine` logs in with a certificate.
fn tls_server(ca: &str, (cert, key): (String, String)) -> PostgresServer {
    let access =
        "local all all trust\nhostssl all machine all cert\nhostssl all all all scram-sha-256";
    let files = [("server.crt", &*cert), ("server.key", &key), ("ca", ca), ("pg_hba.conf", access)];
    let server = PostgresServer::start_with_files(&["ssl = on", "ssl_ca_file = 'ca'"], &files);
    server.run("ALTER ROLE postgres PASSWORD 'a'; CREATE ROLE machine LOGIN SUPERUSER");
    server
}

#[test]
fn each_sslmode_checks_what_libpq_checks() {
    let directory = tempfile::tempdir().unwrap();
    let save = |name: &str, pem: String| {
        fs::write(directory.path().join(name), pem).unwrap();
        directory.path().join(name).display().to_string()
    };
    let issuer = authority("test authority");
    let (ca, stranger) = (save("ca", issuer.pem()), save("other", authority("other").pem()));
    let server = tls_server(&issuer.pem(), issue(&issuer, "db.test"));
    let open = |options: &str| {
        mailbox(&format!("{}&password=a&hostaddr=127.0.0.1&{options}", server.url()))
    };
    let (cert, key) = issue(&issuer, "machine");
    let (cert, key) = (save("cert", cert), save("key", key));

    let accepted = [
        String::new(),
        "sslmode=require&channel_binding=require".into(),
        format!("sslmode=verify-ca&sslrootcert={ca}"),
        format!("sslmode=verify-full&sslrootcert={ca}&host=db.test"),
        format!("sslmode=require&user=machine&sslcert={cert}&sslkey={key}"),
    ];
    accepted
        .iter()
        .for_each(|options| assert!(open(options).send(note("hi")).is_ok(), "{options}"));
    for (options, words) in [
        ("sslmode=disable".into(), "no encryption"),
        (format!("sslmode=verify-full&sslrootcert={ca}"), "not valid for name"),
        ("sslmode=verify-full&host=db.test".into(), "UnknownIssuer"),
        (format!("sslmode=verify-ca&sslrootcert={stranger}"), "UnknownIssuer"),
        (format!("sslmode=require&sslrootcert={stranger}"), "UnknownIssuer"),
        (format!("sslmode=require&sslrootcert={ca}.missing"), "cannot read the sslrootcert file"),
        (format!("sslmode=require&sslrootcert={key}"), "holds no PEM certificate"),
        ("sslmode=require&user=machine".into(), "client certificate"),
    ] {
        assert_kind(open(&options).send(note("no")), Other, words);
    }
    assert_eq!(open("").pending().unwrap(), accepted.len());

    // As `openssl req -x509` makes it: the server's certificate is its own authority.
    let own = tls_server(&issuer.pem(), (issuer.pem(), issuer.key().serialize_pem()));
    let trusting =
        |ca| mailbox(&format!("{}&password=a&sslmode=verify-full&sslrootcert={ca}", own.url()));
    assert_kind(trusting(&stranger).send(note("no")), Other, "invalid peer certificate");
    trusting(&ca).send(note("yes")).unwrap();
    assert_eq!(pending_texts(&trusting(&ca)), ["yes"]);
}
