"""A certificate authority made for one test, and the files that a server needs from it."""

import ssl

import trustme

from support.wire import Wire


def is_served(server, context):
    """In TLS 1.3, a client learns that its certificate was refused only at its first read."""
    try:
        with Wire(server.address, tls=context) as wire:
            return wire.ask("mn") == "MN"
    except (ssl.SSLError, ConnectionError, EOFError):
        return False


def mark_as_version_1(certificate_file):
    """It spoils the signature too, but the version is read first."""
    first = certificate_file.read_text().partition(ssl.PEM_FOOTER)[0] + ssl.PEM_FOOTER
    version_field = b"\xa0\x03\x02\x01"
    der = ssl.PEM_cert_to_DER_cert(first).replace(version_field + b"\2", version_field + b"\0", 1)
    certificate_file.write_text(ssl.DER_cert_to_PEM_cert(der))


class Authority:
    def __init__(self, directory):
        directory.mkdir(exist_ok=True)
        self._ca = trustme.CA()
        self.ca_file = directory / "ca.pem"
        self.chain_file = directory / "chain.pem"
        self.key_file = directory / "key.pem"
        self._ca.cert_pem.write_to_path(self.ca_file)
        self.renew()

    def renew(self, **options):
        """Write a new server certificate, and return it as a client will see it.

        It comes from an intermediate, so that a server must send its whole chain.
        """
        issued = self._ca.create_child_ca().issue_cert("127.0.0.1", "localhost", **options)
        self.chain_file.write_bytes(b"".join(pem.bytes() for pem in issued.cert_chain_pems))
        issued.private_key_pem.write_to_path(self.key_file)
        return ssl.PEM_cert_to_DER_cert(issued.cert_chain_pems[0].bytes().decode())

    def flags(self, **options):
        options = {"ssl_chain_cert": self.chain_file, "ssl_key": self.key_file} | options
        return "-Z", "-o", ",".join(f"{name}={value}" for name, value in options.items())

    def issue_to_client(self, **options):
        return self._ca.issue_cert("client.example", **options)

    def context(self, certificate=None, version=None):
        """For a client that trusts this authority."""
        context = ssl.create_default_context(cafile=self.ca_file)
        if certificate:
            certificate.configure_cert(context)
        if version:
            context.minimum_version = context.maximum_version = version
        return context
