//! TLS settings for `rediss://` URLs.

use std::{fmt::Display, sync::Arc};

use tokio_rustls::{
    TlsConnector,
    rustls::{
        ClientConfig, RootCertStore,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};

use super::ConnectError;

/// Paths of PEM files.
#[derive(Default, PartialEq)]
pub(super) struct TlsFiles {
    pub authority: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl TlsFiles {
    pub(super) fn connector(&self) -> Result<TlsConnector, ConnectError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.authority {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        if roots.is_empty() {
            return Err(ConnectError::Tls(
                "there is no authority to trust; name a PEM file in the URL with ?ca=PATH".into(),
            ));
        }
        let config = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(about("protocol versions"))?
            .with_root_certificates(roots);
        let config = match (&self.certificate, &self.key) {
            (None, None) => config.with_no_client_auth(),
            (Some(certificate), Some(path)) => {
                let key = PrivateKeyDer::from_pem_file(path).map_err(about(path))?;
                config
                    .with_client_auth_cert(certificates(certificate)?, key)
                    .map_err(about(path))?
            }
            _ => return Err(ConnectError::InvalidUrl("give cert and key together")),
        };
        Ok(Arc::new(config).into())
    }
}

/// The app's own choice of cryptography if it has installed one, or else ring.
#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it builds anywhere"
)]
fn provider() -> Arc<CryptoProvider> {
    let installed = CryptoProvider::get_default().cloned();
    installed.unwrap_or_else(|| ring::default_provider().into())
}

fn certificates(path: &str) -> Result<Vec<CertificateDer<'static>>, ConnectError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(about(path))
}

fn about<E: Display>(subject: &str) -> impl FnOnce(E) -> ConnectError {
    move |error| ConnectError::Tls(format!("{subject}: {error}"))
}
