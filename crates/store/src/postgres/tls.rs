//! TLS, checked as far as libpq's `sslmode` says.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::location::{SslMode, Tls};

/// Reads the files for each connection, so that renewed certificates are picked up.
pub(super) fn connector(mode: SslMode, files: &Tls) -> Result<MakeRustlsConnect, String> {
    #[allow(deprecated, reason = "the other provider needs a far heavier C build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let trusted = match &files.ca {
        Some(path) => certificates("sslrootcert", path)?,
        None if mode == SslMode::VerifyFull => rustls_native_certs::load_native_certs().certs,
        None => Vec::new(),
    };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let verifier = Verifier {
        checks_issuer: mode == SslMode::VerifyFull || files.ca.is_some(),
        checks_name: mode == SslMode::VerifyFull,
        trusted,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match files.cert.as_ref().zip(files.key.as_ref()) {
        Some((cert, key)) => {
            let key = PrivateKeyDer::from_pem_file(key)
                .map_err(|error| format!("cannot read the sslkey file: {error}"))?;
            builder
                .with_client_auth_cert(certificates("sslcert", cert)?, key)
                .map_err(|error| format!("cannot use sslcert with sslkey: {error}"))?
        }
        None => builder.with_no_client_auth(),
    };
    // `sslnegotiation=direct` needs it.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok(MakeRustlsConnect::new(config))
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(format!("the {option} file holds no PEM certificate")),
        Ok(found) => Ok(found),
        Err(error) => Err(format!("cannot read the {option} file: {error}")),
    }
}

#[derive(Debug)]
struct Verifier {
    checks_issuer: bool,
    checks_name: bool,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(certificate)?;
        if self.checks_issuer {
            let (roots, algorithms) = (&self.roots, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, algorithms)
            {
                // `openssl req -x509` marks a self-signed certificate as an authority, which rustls
                // refuses from a server, once it has checked the dates. But the user named this one.
                Err(Error::InvalidCertificate(CertificateError::Other(_)))
                    if self.trusted.iter().any(|trusted| trusted == certificate) => {}
                checked => checked?,
            }
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
