//! TLS for a listener, from certificate files.

use std::path::Path;
use std::sync::Arc;

use drift_guard_host::{Error, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub(super) fn acceptor(cert: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unreadable = |what, path: &Path, error| {
        Error::Invalid(format!(
            "cannot read a PEM {what} from {}: {error} (it must hold one, with no passphrase)",
            path.display()
        ))
    };
    // The first read fails for a file that holds none.
    let chain = CertificateDer::from_pem_file(cert)
        .and_then(|_| CertificateDer::pem_file_iter(cert)?.collect())
        .map_err(|error| unreadable("certificate", cert, error))?;
    let private =
        PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable("private key", key, error))?;
    #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private))
        .map_err(|error| {
            Error::Invalid(format!(
                "cannot use {} with {}: {error} (is that this certificate's key?)",
                cert.display(),
                key.display()
            ))
        })?;
    Ok(Arc::new(config).into())
}
