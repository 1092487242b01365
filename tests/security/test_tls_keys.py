"""TLS with the keys and self-signed certificates that the `openssl` command makes."""

import ssl
import subprocess
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from security.certificates import is_served
from security.command import refusal
from support.process import program

P_256 = "ec -pkeyopt ec_paramgen_curve:P-256"
SUPPORTED = [P_256, "ec -pkeyopt ec_paramgen_curve:P-384", "ed25519", "rsa:2048"]
UNSUPPORTED = {
    "a P-521 key": "ec -pkeyopt ec_paramgen_curve:P-521",
    "an RSA-PSS key": "rsa-pss -pkeyopt rsa_keygen_bits:2048",
    "an Ed448 key": "ed448",
    "an RSA key of 1024 bits": "rsa:1024",
}


@pytest.fixture
def self_signed(tmp_path):
    """`self_signed(key)` makes a certificate, and returns its file and its key's."""

    def make(key, name="own"):
        files = tmp_path / f"{name}.pem", tmp_path / f"{name}.key"
        options = f"-newkey {key} -nodes -subj /CN=own -addext subjectAltName=IP:127.0.0.1"
        command = [program("openssl"), "req", "-x509", "-out", files[0], "-keyout", files[1]]
        subprocess.run([*command, *options.split()], check=True, capture_output=True)
        return files

    return make


def presenting(authority, files, version=None):
    context = authority.context(version=version)
    context.load_cert_chain(*files)
    return context


@pytest.mark.parametrize("name", UNSUPPORTED)
def test_an_unsupported_key_stops_the_start_by_name(authority, self_signed, name):
    certificate, key = self_signed(UNSUPPORTED[name])
    as_server = authority.flags(ssl_chain_cert=certificate, ssl_key=key)
    assert f"the certificate has {name}, which is not supported" in refusal(*as_server)

    certificate.write_text(authority.ca_file.read_text() + certificate.read_text())
    as_authority = authority.flags(ssl_ca_cert=certificate, ssl_verify_mode=2)
    assert f"certificate 2 has {name}, which is not supported" in refusal(*as_authority)


@pytest.mark.parametrize("key", SUPPORTED)
def test_a_self_signed_client_is_its_own_authority(launch, authority, self_signed, key):
    trusted, namesake = self_signed(key), self_signed(key, "namesake")
    server = launch(*authority.flags(ssl_ca_cert=trusted[0], ssl_verify_mode=2))
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        assert is_served(server, presenting(authority, trusted, version))
        assert not is_served(server, presenting(authority, namesake, version))
        assert not is_served(server, authority.context(version=version))


def test_a_self_signed_client_is_refused_once_it_has_expired(launch, authority, self_signed):
    certificate_file, key_file = files = self_signed(P_256)
    valid = x509.load_pem_x509_certificate(certificate_file.read_bytes())
    start, end = (datetime(year, 1, 1, tzinfo=UTC) for year in (2019, 2020))
    builder = x509.CertificateBuilder(
        valid.issuer, valid.subject, valid.public_key(), 1, start, end, list(valid.extensions)
    )
    key = serialization.load_pem_private_key(key_file.read_bytes(), None)
    expired = builder.sign(key, hashes.SHA256())
    certificate_file.write_bytes(expired.public_bytes(serialization.Encoding.PEM))

    server = launch("-v", *authority.flags(ssl_ca_cert=certificate_file, ssl_verify_mode=2))
    assert not is_served(server, presenting(authority, files))
    server.wait_for_log("expired")


def test_an_optional_client_certificate_needs_no_authority(launch, authority):
    assert is_served(launch(*authority.flags(ssl_verify_mode=1)), authority.context())
