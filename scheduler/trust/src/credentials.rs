//! A machine's key and certificate, and the TLS 1.3 connections that it makes with them.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use rustls::client::Resumption;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::server::NoServerSessionStorage;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::TLS13;
use rustls::{ClientConfig, ConnectionCommon, ServerConfig};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncWrite};
pub use tokio_rustls::client::TlsStream as ClientStream;
pub use tokio_rustls::server::TlsStream as ServerStream;
use tokio_rustls::{TlsAcceptor, TlsConnector};
use wasq_task::ContentHash;

use crate::pinning::{AnyHolder, OTHER_CERTIFICATE, Only};
use crate::private_file;

/// The name in every certificate. Nobody checks it.
const SUBJECT: &str = "wasq";

/// A key and its certificate. Their encoding holds the key, so it belongs in a [`private_file`].
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct Credentials {
    stored: Arc<Stored>,
    pub(crate) signer: Arc<CertifiedKey>,
    provider: Arc<CryptoProvider>,
}

/// Both in DER.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    certificate: Vec<u8>,
    key: Vec<u8>,
}

impl TryFrom<Stored> for Credentials {
    type Error = rustls::Error;

    fn try_from(stored: Stored) -> Result<Self, rustls::Error> {
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, and is far quicker to build than aws-lc"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::Pkcs8(stored.key.clone().into());
        let chain = vec![stored.certificate.clone().into()];
        let signer = Arc::new(CertifiedKey::from_der(chain, key, &provider)?);
        Ok(Self { stored: Arc::new(stored), signer, provider })
    }
}

impl From<Credentials> for Stored {
    fn from(credentials: Credentials) -> Self {
        Arc::unwrap_or_clone(credentials.stored)
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Credentials").field(&self.fingerprint()).finish()
    }
}

impl Credentials {
    /// A new ECDSA P-256 key, with a certificate that it has signed itself.
    pub fn generate() -> io::Result<Self> {
        let made =
            rcgen::generate_simple_self_signed([SUBJECT.to_owned()]).map_err(io::Error::other)?;
        let (certificate, key) = (made.cert.der().to_vec(), made.signing_key.serialize_der());
        Stored { certificate, key }.try_into().map_err(io::Error::other)
    }

    /// Those in the file at `path`, which is made if there is none.
    pub fn kept_at(path: &Path) -> io::Result<Self> {
        if let Some(kept) = private_file::read(path)? {
            return Ok(kept);
        }
        let new = Self::generate()?;
        private_file::write(path, &new).map(|()| new)
    }

    /// The hash by which others know this machine.
    pub fn fingerprint(&self) -> ContentHash {
        ContentHash::of(&self.stored.certificate)
    }

    /// Shakes hands with the holder of the certificate `far`, and with nobody else. There is no
    /// time limit.
    pub async fn connect<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
        far: ContentHash,
    ) -> io::Result<ClientStream<S>> {
        let verifier = Only(far, self.provider.signature_verification_algorithms);
        let mut config = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier))
            .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(self.signer.clone())));
        config.resumption = Resumption::disabled();
        let name = ServerName::try_from(SUBJECT).map_err(io::Error::other)?;
        TlsConnector::from(Arc::new(config)).connect(name, stream).await
    }

    /// Shakes hands with anyone who has a key, and gives the hash of its certificate, which the
    /// caller must check. There is no time limit, and nothing is sent after the handshake unasked.
    pub async fn accept<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        stream: S,
    ) -> io::Result<(ServerStream<S>, ContentHash)> {
        let verifier = AnyHolder(self.provider.signature_verification_algorithms);
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&[&TLS13])
            .map_err(io::Error::other)?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_cert_resolver(Arc::new(SingleCertAndKey::from(self.signer.clone())));
        config.send_tls13_tickets = 0;
        config.session_storage = Arc::new(NoServerSessionStorage {});
        let stream = TlsAcceptor::from(Arc::new(config)).accept(stream).await?;
        let shown = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let far = ContentHash::of(shown.ok_or(io::ErrorKind::PermissionDenied)?);
        Ok((stream, far))
    }
}

/// Whether [`Credentials::connect`] failed because someone else answered.
pub fn is_other_certificate(error: &io::Error) -> bool {
    let cause = error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>());
    cause == Some(&OTHER_CERTIFICATE)
}

/// Secret bytes that both ends of a connection derive alike, and that differ with `label`.
///
/// # Panics
///
/// If the handshake is not over.
pub fn export_keys<Side>(connection: &ConnectionCommon<Side>, label: &[u8]) -> [u8; 64] {
    connection.export_keying_material([0; 64], label, None).expect("the handshake is over")
}
