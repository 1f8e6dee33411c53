//! Passwords, users, databases and TLS.

use std::fs;
use std::time::Duration;

use drift_guard_core::store::Place;
use drift_guard_testkit::{RedisServer, SPARE_PORT};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::place::{assert_fails, mailbox, note, pending_texts};

#[test]
fn passwords_work_and_are_never_shown() {
    let user = "user agent on >hunter2 ~drift-guard:* +@read +@write +@scripting +time +select";
    let mut server = RedisServer::start(&["requirepass hunter2@/:#", user]);
    let port = server.port;
    let url = |credentials: &str, database| {
        format!("redis://{credentials}127.0.0.1:{port}/{database}?timeout=60s")
    };
    for credentials in [":hunter2@/:#@", "hunter2%40%2F%3A%23@", "agent:hunter2@"] {
        mailbox(&url(credentials, 3)).send(note("hello")).unwrap();
    }
    let store = drift_guard_store::open(url("agent:hunter2@", 3)).unwrap();
    assert_eq!(store.names().unwrap(), ["coder"]);
    let feed = store.feed(Some(Place::START), 9, Duration::ZERO).unwrap();
    let later = store.feed(Some(feed.end), 9, Duration::from_millis(1)).unwrap();
    assert_eq!((feed.changes.len(), later.changes.len()), (3, 0));
    assert_eq!([3, 0].map(|it| mailbox(&url("agent:hunter2@", it)).pending().unwrap()), [3, 0]);

    let mut said = format!("{store:?}");
    said += &assert_fails(mailbox(&url("", 0)).pending(), "wants a password");
    said += &assert_fails(
        mailbox(&url(":hunter2-not@", 0)).pending(),
        "refused the user name or password",
    );
    server.kill();
    said += &assert_fails(mailbox(&url("agent:hunter2@", 0)).pending(), "redis://***@127.0.0.1");
    assert!(!said.contains("hunter2"), "{said}");
}

#[test]
fn a_socket_file_leads_to_the_same_server() {
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("redis.sock").display().to_string();
    let server = RedisServer::start(&[&format!("unixsocket {socket}"), "requirepass hunter2"]);
    for scheme in ["redis+unix", "unix"] {
        mailbox(&format!("{scheme}://:hunter2@{socket}?db=2&timeout=60s"))
            .send(note(scheme))
            .unwrap();
    }
    let by_port = format!("redis://:hunter2@127.0.0.1:{}/2?timeout=60s", server.port);
    assert_eq!(pending_texts(&mailbox(&by_port)), ["redis+unix", "unix"]);
    assert_fails(mailbox(&format!("unix://{socket}.gone")).pending(), "redis.sock.gone");
}

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

#[test]
fn tls_checks_the_server_and_presents_a_certificate() {
    let directory = tempfile::tempdir().unwrap();
    let save = |name: &str, pem: String| {
        let path = directory.path().join(name);
        fs::write(&path, pem).unwrap();
        path.display().to_string()
    };
    let (issuer, keys) = (authority("test authority"), KeyPair::generate().unwrap());
    let certificate =
        CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&keys, &issuer);
    let (ca, stranger) =
        (save("ca.pem", issuer.pem()), save("other.pem", authority("other").pem()));
    let (cert, key) =
        (save("cert.pem", certificate.unwrap().pem()), save("key.pem", keys.serialize_pem()));
    let server = RedisServer::start(&[
        &format!("tls-port {SPARE_PORT}\ntls-ca-cert-file {ca}"),
        &format!("tls-cert-file {cert}\ntls-key-file {key}"),
    ]);
    let open = |options: &str| {
        mailbox(&format!("rediss://127.0.0.1:{}?timeout=60s&{options}", server.spare_port))
    };

    open(&format!("ca={ca}&cert={cert}&key={key}")).send(note("secret")).unwrap();
    assert_fails(
        open(&format!("ca={stranger}&cert={cert}&key={key}")).send(note("no")),
        "UnknownIssuer",
    );
    assert_fails(open(&format!("ca={ca}")).send(note("no")), "cannot connect");
    assert_fails(open(&format!("ca={ca}.missing")).send(note("no")), "cannot read the ca file");
    assert_eq!(pending_texts(&mailbox(&server.url())), ["secret"]);
}
