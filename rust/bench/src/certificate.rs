//! A certificate that lasts for one server, and a client that trusts it alone.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use rustls::{ClientConfig, RootCertStore};
use tempfile::NamedTempFile;

pub const HOST_NAME: &str = "localhost";

pub struct Certificate {
    pub chain: NamedTempFile,
    pub key: NamedTempFile,
    pub client: Arc<ClientConfig>,
}

impl Certificate {
    pub fn generate() -> Result<Self> {
        let made = rcgen::generate_simple_self_signed([HOST_NAME.into()])?;
        let mut roots = RootCertStore::empty();
        roots.add(made.cert.der().clone())?;
        #[allow(deprecated, reason = "the servers are measured with a classical key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let client = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self {
            chain: file_of(&made.cert.pem())?,
            key: file_of(&made.signing_key.serialize_pem())?,
            client: Arc::new(client),
        })
    }
}

fn file_of(text: &str) -> Result<NamedTempFile> {
    let mut file = NamedTempFile::new()?;
    file.write_all(text.as_bytes())?;
    Ok(file)
}
