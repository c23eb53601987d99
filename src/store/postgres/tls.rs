//! libpq's `sslmode` and its other TLS parameters, which tokio-postgres leaves to its caller.

use std::{path::Path, sync::Arc};

use percent_encoding::percent_decode_str;
use rustls::{
    CertificateError, ClientConfig, DEFAULT_VERSIONS, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme, SupportedProtocolVersion,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
        pem::PemObject,
    },
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use webpki::{EndEntityCert, RawPublicKeyEntity};

use crate::text;

static ONLY_1_3: &[&SupportedProtocolVersion] = &[&rustls::version::TLS13];

const VERSION_1: &str = "the server's certificate is of X.509 version 1, whose issuer and name cannot be \
                         verified; issue it again with a subjectAltName";

#[derive(Default)]
pub struct TlsOptions {
    mode: Option<String>,
    root_cert: Option<String>,
    cert: Option<String>,
    key: Option<String>,
    sni: Option<String>,
    min_version: Option<String>,
}

impl TlsOptions {
    /// Keeps a URL's `name=value` if it is one of these options.
    pub fn take(&mut self, parameter: &str) -> bool {
        let (option, value) = match parameter.split_once('=') {
            Some(("sslmode", value)) => (&mut self.mode, value),
            Some(("sslrootcert", value)) => (&mut self.root_cert, value),
            Some(("sslcert", value)) => (&mut self.cert, value),
            Some(("sslkey", value)) => (&mut self.key, value),
            Some(("sslsni", value)) => (&mut self.sni, value),
            Some(("ssl_min_protocol_version", value)) => (&mut self.min_version, value),
            _ => return false,
        };
        *option = Some(percent_decode_str(value).decode_utf8_lossy().into());
        true
    }

    pub fn connector(&self) -> Result<(SslMode, MakeRustlsConnect), String> {
        let root_cert = self.root_cert.as_deref();
        let default = if root_cert == Some("system") { "verify-full" } else { "prefer" };
        let mode_name = self.mode.as_deref().unwrap_or(default);
        let mode = match mode_name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                let modes = "disable, allow, prefer, require, verify-ca or verify-full";
                return Err(format!("sslmode must be {modes}"));
            }
        };
        let trusted = match (mode_name, root_cert) {
            ("verify-full", None | Some("system")) => {
                Some(rustls_native_certs::load_native_certs().certs)
            }
            // Anyone can get a certificate for some name from a public authority.
            (_, Some("system")) => return Err("sslrootcert=system needs verify-full".into()),
            ("verify-ca", None) => return Err("sslmode=verify-ca needs sslrootcert".into()),
            ("disable", _) | (_, None) => None,
            (_, Some(file)) => Some(read_pem("sslrootcert", file)?),
        };

        let provider = crypto::aws_lc_rs::default_provider();
        let verifier = Verifier {
            trust: trusted.map(Trust::new),
            checks_name: mode_name == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let is_only_1_3 =
            self.min_version.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("TLSv1.3"));
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_protocol_versions(if is_only_1_3 { ONLY_1_3 } else { DEFAULT_VERSIONS })
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.cert, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(cert), Some(key)) => {
                let key: PrivateKeyDer = read_pem("sslkey", key)?.swap_remove(0);
                builder
                    .with_client_auth_cert(read_pem("sslcert", cert)?, key)
                    .map_err(|error| format!("sslcert and sslkey: {error}"))?
            }
            _ => return Err("sslcert and sslkey must be given together".into()),
        };
        config.enable_sni = self.sni.as_deref() != Some("0");
        // `sslnegotiation=direct` requires it.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

/// At least one.
fn read_pem<T: PemObject>(option: &str, file: &str) -> Result<Vec<T>, String> {
    let pem =
        text::read_file(Path::new(file)).map_err(|error| format!("{option}: {file}: {error}"))?;
    let objects: Option<Vec<_>> = T::pem_slice_iter(pem.as_bytes()).map(Result::ok).collect();
    objects
        .filter(|objects| !objects.is_empty())
        .ok_or_else(|| format!("{option}: {file} is not a PEM file of the right kind"))
}

#[derive(Debug)]
struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
}

impl Trust {
    fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        Self { certificates, roots }
    }
}

/// rustls's own verifier checks issuer and name together; libpq's modes check neither, the first, or both.
#[derive(Debug)]
struct Verifier {
    trust: Option<Trust>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(Trust { certificates, roots }) = &self.trust else {
            return Ok(ServerCertVerified::assertion());
        };
        // A self-signed certificate may be given as its own authority.
        let is_trusted = certificates.iter().any(|trusted| trusted == end_entity);
        if is_trusted && !self.checks_name {
            return Ok(ServerCertVerified::assertion());
        }
        if let Err(webpki::Error::UnsupportedCertVersion) = EndEntityCert::try_from(end_entity) {
            return Err(Error::General(VERSION_1.into()));
        }
        let certificate = ParsedCertificate::try_from(end_entity)?;
        if !is_trusted {
            let all = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                all,
            )?;
        }
        if self.checks_name {
            verify_server_name(&certificate, server_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        let key = RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        (schemes.flat_map(|(_, algorithms)| *algorithms))
            .any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok())
            .then(HandshakeSignatureValid::assertion)
            .ok_or_else(|| CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(certificate)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Also of a version 1 certificate, which the recipe in PostgreSQL's manual makes and rustls reads only as an
/// authority's.
fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let anchor =
        webpki::anchor_from_trusted_cert(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(webpki::spki_for_anchor(&anchor))
}
