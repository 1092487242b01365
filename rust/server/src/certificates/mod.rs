//! The TLS configuration, read from its files at the start and again on request.

mod client;
mod key_type;
mod verifier;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use memglass_sync::Mutex;
use rustls::client::WebPkiServerVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{CertificateError, ClientConfig, RootCertStore, ServerConfig, version};

use self::client::NodeVerifier;
use self::key_type::KeyUse;
use self::verifier::Verifier;
use crate::settings::{SettingsError, TlsSettings, WarmTls};

/// The configuration that new TLS connections get.
pub struct Certificates {
    settings: Mutex<TlsSettings>,
    current: Mutex<(Arc<ServerConfig>, Instant)>,
}

impl Certificates {
    /// Reads the files that the settings name.
    pub fn load(settings: TlsSettings) -> Result<Self, SettingsError> {
        Ok(Self {
            current: Mutex::new((read(&settings)?, Instant::now())),
            settings: settings.into(),
        })
    }

    /// For new connections. Sessions from before cannot be resumed, as trust may have changed.
    pub fn refresh(&self) -> Result<(), SettingsError> {
        let settings = self.settings.lock();
        let config = read(&settings)?;
        *self.current.lock() = (config, Instant::now());
        Ok(())
    }

    /// Like `refresh`, but from other files, which have been read already.
    pub fn replace(&self, other: Self) {
        let mut in_force = self.settings.lock();
        in_force.clone_from(&other.settings.lock());
        self.current.lock().clone_from(&other.current.lock());
    }

    /// The configuration from the last successful read.
    pub fn config(&self) -> Arc<ServerConfig> {
        self.current.lock().0.clone()
    }

    /// The time since the last successful read.
    pub fn age(&self) -> Duration {
        self.current.lock().1.elapsed()
    }
}

fn read(settings: &TlsSettings) -> Result<Arc<ServerConfig>, SettingsError> {
    let (provider, versions) = (provider(), [&version::TLS13, &version::TLS12]);
    let chain = certificates(&settings.chain_cert)?;
    key_type::check(&chain[0], KeyUse::Sign)
        .map_err(|key| fault(&settings.chain_cert, format_args!("the certificate has {key}")))?;
    let key = private_key(&settings.key)?;
    let config = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions[..1 + usize::from(settings.allow_tls_1_2)])
        .expect("the provider has both versions")
        .with_client_cert_verifier(verifier(settings, provider)?)
        .with_single_cert(chain, key);
    config.map(Arc::new).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => {
            fault(&settings.key, "it is not the certificate's key")
        }
        rustls::Error::InvalidCertificate(_) => fault(&settings.chain_cert, describe(&error)),
        _ => fault(&settings.key, error),
    })
}

/// For connections to the node that this one warms from.
pub fn for_client(settings: &WarmTls) -> Result<Arc<ClientConfig>, SettingsError> {
    let (authorities, mut roots) = (certificates(&settings.ca)?, RootCertStore::empty());
    // A system's file may have some that are of no use here.
    roots.add_parsable_certificates(authorities.iter().cloned());
    let standard = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build();
    let standard = standard.map_err(|error| fault(&settings.ca, error))?;
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider has them")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(NodeVerifier { standard, authorities }));
    let Some((cert, key)) = settings.cert.as_ref().zip(settings.key.as_ref()) else {
        return Ok(builder.with_no_client_auth().into());
    };
    let config = builder.with_client_auth_cert(certificates(cert)?, private_key(key)?);
    config.map(Arc::new).map_err(|error| fault(key, error))
}

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but it builds anywhere")]
    Arc::new(rustls::crypto::ring::default_provider())
}

fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, SettingsError> {
    PrivateKeyDer::from_pem_file(path).map_err(|it| unreadable(path, "unencrypted private key", it))
}

fn verifier(
    settings: &TlsSettings,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>, SettingsError> {
    let path = match (settings.verify_mode, &settings.ca_cert) {
        // An optional certificate that nothing could verify is not worth asking for.
        (0, _) | (1, None) => return Ok(WebPkiClientVerifier::no_client_auth()),
        (_, None) => return Err(SettingsError::NoCa),
        (_, Some(path)) => path,
    };
    let authorities = certificates(path)?;
    let mut roots = RootCertStore::empty();
    for (number, certificate) in (1..).zip(&authorities) {
        key_type::check(certificate, KeyUse::Verify)
            .map_err(|key| fault(path, format_args!("certificate {number} has {key}")))?;
        roots.add(certificate.clone()).map_err(|error| fault(path, describe(&error)))?;
    }
    let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider);
    let builder = if settings.verify_mode == 1 { builder.allow_unauthenticated() } else { builder };
    let standard = builder.build().map_err(|error| fault(path, error))?;
    Ok(Arc::new(Verifier { standard, authorities }))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, SettingsError> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .and_then(
            |all: Vec<_>| if all.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(all) },
        )
        .map_err(|error| unreadable(path, "certificate", error))
}

/// The library's own messages can quote the file, which may hold a key.
fn unreadable(path: &Path, wanted: &str, error: pem::Error) -> SettingsError {
    match error {
        pem::Error::Io(cause) => SettingsError::UnreadableTlsFile { path: path.into(), cause },
        pem::Error::NoItemsFound => fault(path, format_args!("it holds no {wanted} in PEM form")),
        _ => fault(path, "its PEM text is damaged or cut short"),
    }
}

/// The library gives some faults in a certificate only as the names of its variants.
pub fn describe(error: &rustls::Error) -> String {
    use rustls::AlertDescription::{BadCertificate, CertificateUnknown, UnknownCA};
    let fault = match error {
        rustls::Error::InvalidCertificate(fault) => fault,
        rustls::Error::InvalidMessage(rustls::InvalidMessage::InvalidContentType) => {
            return "it does not speak TLS".into();
        }
        rustls::Error::AlertReceived(UnknownCA | BadCertificate | CertificateUnknown) => {
            return "it does not accept our certificate".into();
        }
        _ => return error.to_string(),
    };
    let fault = match fault {
        CertificateError::BadEncoding => "is damaged",
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "is not signed by a CA in ssl_ca_cert"
        }
        CertificateError::UnsupportedSignatureAlgorithmContext { .. }
        | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed in a way that is not supported, such as with SHA-1, or ECDSA with SHA-512"
        }
        CertificateError::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::UnsupportedCertVersion) => {
                "is not X.509 version 3; issue it again with an extension, such as subjectAltName"
            }
            Some(webpki::Error::CaUsedAsEndEntity) => "is a CA's own, and is not in ssl_ca_cert",
            _ => return error.to_string(),
        },
        _ => return error.to_string(),
    };
    format!("the certificate {fault}")
}

fn fault(path: &Path, cause: impl Display) -> SettingsError {
    SettingsError::TlsFile { path: path.into(), cause: cause.to_string() }
}
