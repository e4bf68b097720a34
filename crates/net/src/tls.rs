//! Whom to trust over TLS, and what to show them.

use anyhow::{Context, Result, ensure};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use std::path::Path;
use std::sync::Arc;
use ureq::tls::{Certificate, TlsConfig, TlsConfigBuilder};

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but it needs no CMake to build")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn certificates(pem_file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(pem_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.with_context(|| format!("cannot read certificates from {}", pem_file.display()))?;
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", pem_file.display());
    Ok(certificates)
}

/// Those in `ca_file`, or else the system's.
pub fn authorities(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    ca_file.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates)
}

pub fn client_config(ca_file: Option<&Path>) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities(ca_file)?);
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// For ureq.
pub fn for_http(authorities: Vec<CertificateDer>) -> TlsConfigBuilder {
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider())
        .root_certs(authorities.iter().map(|der| Certificate::from_der(der).to_owned()).into())
}

pub fn server_config(certificate_file: &Path, key_file: &Path) -> Result<ServerConfig> {
    let key = PrivateKeyDer::from_pem_file(key_file)
        .with_context(|| format!("cannot read an unencrypted PEM key from {}", key_file.display()))?;
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(certificates(certificate_file)?, key)
        .with_context(|| format!("cannot serve {} with {}", certificate_file.display(), key_file.display()))
}
