//! Whom to trust over TLS.

use anyhow::{Context, Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use std::path::Path;

pub fn certificates(pem_file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(pem_file).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = read.with_context(|| format!("cannot read certificates from {}", pem_file.display()))?;
    ensure!(!certificates.is_empty(), "{} holds no PEM certificate", pem_file.display());
    Ok(certificates)
}
