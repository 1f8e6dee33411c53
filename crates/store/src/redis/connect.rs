//! Opening one connection.

use std::error::Error;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use drift_guard_core::store::StoreResult;
use drift_guard_core::{StoreError, StoreErrorKind};
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, Connection, ConnectionAddr, ErrorKind, IntoConnectionInfo,
    RedisConnectionInfo, RedisError, RedisResult, TlsCertificates,
};

use crate::location::{Address, Server, Tls};

pub(super) fn connect(server: &Server, node: &Address) -> StoreResult<Connection> {
    let certificates = server.tls.as_ref().map(read_certificates).transpose();
    open(server, node, certificates.map_err(StoreError::new)?).map_err(|error| {
        let (kind, problem) = if error.kind() == ErrorKind::AuthenticationFailed {
            // The server's own words can quote what it was sent.
            (StoreErrorKind::Other, "the server refused the user name or password".into())
        } else if error.is_timeout() {
            let advice = "check it, and whether it uses TLS";
            (
                StoreErrorKind::Down,
                format!("{node} did not answer within {:?} ({advice})", server.timeout),
            )
        } else {
            let kind = if may_pass(&error) { StoreErrorKind::Down } else { StoreErrorKind::Other };
            (kind, format!("cannot connect to {node}: {error}"))
        };
        StoreError::new(problem).with_kind(kind)
    })
}

/// False for what waiting does not mend, such as a certificate that is not trusted.
fn may_pass(error: &RedisError) -> bool {
    let cause = error.source().and_then(|it| it.downcast_ref::<Arc<dyn Error + Send + Sync>>());
    let cause = cause.and_then(|cause| cause.downcast_ref::<io::Error>());
    let is_mistake = |cause: &io::Error| {
        matches!(cause.kind(), io::ErrorKind::InvalidData | io::ErrorKind::PermissionDenied)
    };
    error.is_io_error() && !cause.is_some_and(is_mistake)
}

fn open(
    server: &Server,
    node: &Address,
    certificates: Option<TlsCertificates>,
) -> RedisResult<Connection> {
    let mut settings =
        RedisConnectionInfo::default().set_db(server.database.into()).set_skip_set_lib_name();
    if let Some(username) = &server.username {
        settings = settings.set_username(username);
    }
    if server.username.is_some() || server.password.is_some() {
        settings = settings.set_password(server.password.as_deref().unwrap_or_default());
    }
    let Address { host, port } = node.clone();
    let address = match certificates {
        Some(_) => ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None },
        None if node.is_socket() => ConnectionAddr::Unix(host.into()),
        None => ConnectionAddr::Tcp(host, port),
    };
    let info = address
        .into_connection_info()?
        .set_redis_settings(settings)
        .set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let is_tls = certificates.is_some();
    let client = match certificates {
        Some(certificates) => {
            // rustls panics if a program links two providers and names neither. An earlier choice stands.
            #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
            let _ = rustls::crypto::ring::default_provider().install_default();
            Client::build_with_tls(info, certificates)?
        }
        None => Client::open(info)?,
    };
    let mut connection = client.get_connection_with_timeout(server.timeout)?;
    connection.set_read_timeout(Some(server.timeout))?;
    connection.set_write_timeout(Some(server.timeout))?;
    if is_tls {
        // The handshake is lazy, and its failure must not pass for the lost reply to a command.
        connection.send_packed_command(&redis::cmd("PING").get_packed_command())?;
        connection.recv_response()?;
    }
    Ok(connection)
}

/// Read for each connection, so that renewed certificates are picked up.
fn read_certificates(tls: &Tls) -> Result<TlsCertificates, String> {
    let read = |option: &str, path: &Option<PathBuf>| {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| format!("cannot read the {option} file: {error}"))
        };
        path.as_ref().map(read).transpose()
    };
    let client = read("cert", &tls.cert)?.zip(read("key", &tls.key)?);
    Ok(TlsCertificates {
        client_tls: client
            .map(|(client_cert, client_key)| ClientTlsConfig { client_cert, client_key }),
        root_cert: read("ca", &tls.ca)?,
    })
}
