"""TLS and SASL for Kafka. They are set by variables only, as others can see a command line."""

import os
import socket
import ssl
from dataclasses import dataclass, field
from typing import Any, Self

from polarwatch.records import InputError

PREFIX = "POLARWATCH_KAFKA_"
NAMES = ("TLS", "CA", "CERTIFICATE", "KEY", "USER", "PASSWORD", "MECHANISM")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
HANDSHAKE_TIMEOUT_S = 3


@dataclass(frozen=True)
class Security:
    tls: ssl.SSLContext | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str = MECHANISMS[0]

    @classmethod
    def from_environment(cls) -> Self:
        """Any of the variables turns TLS on, so that no password goes in the clear unasked."""
        given = {
            name.removeprefix(PREFIX): value
            for name, value in os.environ.items()
            if name.startswith(PREFIX) and value
        }
        if unknown := given.keys() - NAMES:
            raise InputError(f"{PREFIX}{min(unknown)} is not one of {', '.join(NAMES)}.")
        for name, needed in ("USER", "PASSWORD"), ("PASSWORD", "USER"), ("KEY", "CERTIFICATE"):
            if name in given and needed not in given:
                raise InputError(f"{PREFIX}{name} needs {PREFIX}{needed} too.")
        if (mechanism := given.get("MECHANISM", cls.mechanism).upper()) not in MECHANISMS:
            raise InputError(f"{PREFIX}MECHANISM must be one of {', '.join(MECHANISMS)}.")
        if given.get("TLS", "1") not in ("0", "1"):
            raise InputError(f"{PREFIX}TLS must be 1 or 0.")
        tls = _context(given) if given and given.get("TLS") != "0" else None
        return cls(tls, given.get("USER"), given.get("PASSWORD"), mechanism)

    @property
    def client_options(self) -> dict[str, Any]:
        """For kafka-python's clients."""
        transport = "SSL" if self.tls else "PLAINTEXT"
        if not self.user:
            return {"security_protocol": transport, "ssl_context": self.tls}
        return {
            "security_protocol": f"SASL_{transport}",
            "ssl_context": self.tls,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.user,
            "sasl_plain_password": self.password,
        }

    def check_certificate(self, server: str) -> None:
        """Raise InputError for a bad one, which Kafka's clients would take for a dead server."""
        if not self.tls:
            return
        host, _, port = server.rpartition(":")
        host = host.strip("[]")
        try:
            with socket.create_connection((host, int(port)), HANDSHAKE_TIMEOUT_S) as plain:
                self.tls.wrap_socket(plain, server_hostname=host).close()
        except ssl.SSLCertVerificationError as error:
            raise InputError(
                f"Cannot trust Kafka at {server}: {error.verify_message}. {PREFIX}CA names the "
                "file of the authority that signed its certificate."
            ) from None
        except (OSError, ValueError):
            return  # it may be starting, or one of several; the client will wait, and say


def _context(given: dict[str, str]) -> ssl.SSLContext:
    reading = "CA"
    try:
        context = ssl.create_default_context(cafile=given.get("CA"))
        if "CERTIFICATE" in given:
            reading = "CERTIFICATE and its unencrypted key"
            context.load_cert_chain(given["CERTIFICATE"], given.get("KEY"), password="")
    except OSError as error:
        raise InputError(f"Cannot read {PREFIX}{reading} as PEM: {error.strerror}") from None
    return context
