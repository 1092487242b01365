//! Which kind of key a certificate holds, so that one that ring cannot use is refused by name.

use rustls::pki_types::{CertificateDer, alg_id};

/// The DER of the object identifier 1.2.840.113549.1.1.10, which any parameters follow.
const RSA_PSS: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x0a";
const MIN_RSA_BITS: usize = 2048;

/// What the server does with a key. ring verifies with longer RSA keys than it signs with.
#[derive(Clone, Copy)]
pub enum KeyUse {
    Sign,
    Verify,
}

/// Says what the key is and what to use instead, if it is of a kind that cannot be used.
/// A certificate that cannot be parsed passes, and gets its error from the library.
pub fn check(certificate: &CertificateDer, key_use: KeyUse) -> Result<(), String> {
    let max_rsa_bits = match key_use {
        KeyUse::Sign => 4096,
        KeyUse::Verify => 8192,
    };
    let Ok(parsed) = webpki::anchor_from_trusted_cert(certificate) else { return Ok(()) };
    let Some((algorithm, key)) = der_element(&parsed.subject_public_key_info) else {
        return Ok(());
    };
    let is = |known: &[u8]| algorithm == known;
    let kind = if is(&alg_id::ECDSA_P256) || is(&alg_id::ECDSA_P384) || is(&alg_id::ED25519) {
        return Ok(());
    } else if is(&alg_id::RSA_ENCRYPTION) {
        match rsa_bits(key) {
            Some(bits) if !(MIN_RSA_BITS..=max_rsa_bits).contains(&bits) => {
                format!("an RSA key of {bits} bits")
            }
            _ => return Ok(()),
        }
    } else {
        let named = [
            (&*alg_id::ECDSA_P521, "a P-521 key"),
            (&*alg_id::ECDSA_P256K1, "a secp256k1 key"),
            (&*alg_id::ED448, "an Ed448 key"),
            (RSA_PSS, "an RSA-PSS key"),
        ];
        let found = named.iter().find(|(id, _)| algorithm.starts_with(id));
        found.map_or("an unknown kind of key", |(_, name)| name).to_owned()
    };
    Err(format!(
        "{kind}, which is not supported; \
         use P-256, P-384, Ed25519, or plain RSA of {MIN_RSA_BITS} to {max_rsa_bits} bits"
    ))
}

/// The modulus is the first integer of a sequence, inside a bit string with one byte of padding.
fn rsa_bits(key: &[u8]) -> Option<usize> {
    let (bit_string, _) = der_element(key)?;
    let (sequence, _) = der_element(bit_string.get(1..)?)?;
    let (modulus, _) = der_element(sequence)?;
    Some(modulus.strip_prefix(&[0]).unwrap_or(modulus).len() * 8)
}

/// The contents of the first element, and what follows it.
fn der_element(der: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = match *der {
        [_, len @ ..=0x7f, ref rest @ ..] | [_, 0x81, len, ref rest @ ..] => (len.into(), rest),
        [_, 0x82, high, low, ref rest @ ..] => (u16::from_be_bytes([high, low]), rest),
        _ => return None,
    };
    rest.split_at_checked(len.into())
}
