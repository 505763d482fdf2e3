"""TLS and SASL for Kafka, from the environment so that no password is on a command line."""

import os
import ssl
from dataclasses import dataclass, field

from earsight.errors import BadInput

_MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


@dataclass(frozen=True)
class KafkaSecurity:
    tls: ssl.SSLContext | None
    mechanism: str
    username: str | None
    password: str | None = field(repr=False)

    @classmethod
    def from_environment(cls) -> "KafkaSecurity":
        def setting(name: str) -> str | None:
            return os.environ.get(f"EARSIGHT_KAFKA_{name}") or None

        authority, certificate, tls = setting("CA_FILE"), setting("CERT_FILE"), None
        if authority or certificate or (setting("TLS") or "0").lower() not in ("0", "false", "no", "off"):
            try:
                tls = ssl.create_default_context(cafile=authority)
                if certificate:
                    tls.load_cert_chain(certificate, setting("KEY_FILE"))
            except OSError as error:
                raise BadInput(f"Cannot load Kafka's certificates: {error}") from error
        mechanism = (setting("SASL_MECHANISM") or "PLAIN").upper()
        if mechanism not in _MECHANISMS:
            raise BadInput(f"EARSIGHT_KAFKA_SASL_MECHANISM must be one of {', '.join(_MECHANISMS)}.")
        if bool(setting("USERNAME")) != bool(setting("PASSWORD")):
            raise BadInput("Set both EARSIGHT_KAFKA_USERNAME and EARSIGHT_KAFKA_PASSWORD, or neither.")
        return cls(tls, mechanism, setting("USERNAME"), setting("PASSWORD"))

    @property
    def protocol(self) -> str:
        return ("SASL_" if self.username else "") + ("SSL" if self.tls else "PLAINTEXT")
