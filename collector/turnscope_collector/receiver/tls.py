"""The certificate that both ports present."""

import codecs
import hashlib
import ssl
from pathlib import Path
from typing import NamedTuple

from turnscope_schemas.errors import StartupError


class Tls(NamedTuple):
    certificate: Path
    key: Path

    @classmethod
    def checked(cls, certificate: Path | None, key: Path | None) -> "Tls | None":
        if not (certificate or key):
            return None
        if not (certificate and key):
            raise StartupError("--tls-cert and --tls-key go together")
        tls = cls(certificate.expanduser(), key.expanduser())
        for flag, file in zip(("--tls-cert", "--tls-key"), tls, strict=True):
            if not file.is_file():
                raise StartupError(f"{flag}: there is no file {file}")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(*tls, password=b"")
            tls.fingerprint()
        except (OSError, ValueError) as error:
            raise StartupError(
                f"--tls-cert and --tls-key must be a PEM certificate and its own key, with no passphrase: {error}"
            ) from None
        return tls

    def fingerprint(self) -> str:
        chain = self.certificate.read_text("latin-1")
        first = chain[chain.index(ssl.PEM_HEADER) : chain.index(ssl.PEM_FOOTER) + len(ssl.PEM_FOOTER)]
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(first)).hexdigest()


def pem(file: Path) -> bytes:
    """Python's TLS library skips a byte order mark, and gRPC's does not."""
    return file.read_bytes().removeprefix(codecs.BOM_UTF8)
