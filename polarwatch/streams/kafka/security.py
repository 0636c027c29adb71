"""TLS and SASL for Kafka. They are set by variables only, as others can see a command line."""

import asyncio
import logging
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from polarwatch.records import InputError
from polarwatch.services.kafka import USER, read_password
from polarwatch.services.running import addresses_for_broker
from polarwatch.settings import read_settings

PREFIX = "POLARWATCH_KAFKA_"
NAMES = ("TLS", "CA", "CERTIFICATE", "KEY", "USER", "PASSWORD", "MECHANISM")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
LOGIN_TIMEOUT_MS = 10_000

# A password goes without TLS only over loopback, or when the user has asked for that.
logging.getLogger("aiokafka.conn").addFilter(lambda line: "in the clear" not in str(line.msg))


@dataclass(frozen=True)
class Security:
    tls: ssl.SSLContext | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str = MECHANISMS[0]

    @classmethod
    def for_servers(cls, servers: str) -> Self:
        """The private Kafka's login if these servers are that Kafka, else the environment's."""
        if file := addresses_for_broker(servers).get("broker_password_file"):
            return cls(user=USER, password=read_password(Path(file)))
        return cls.from_environment()

    @classmethod
    def from_environment(cls) -> Self:
        """Setting any variable enables TLS, so a password goes in clear text only on request."""
        given = read_settings().kafka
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
        """As kafka-python and aiokafka both take them."""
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

    def check(self, server: str) -> None:
        """Raise InputError for a refused login, which the clients would report as a timeout."""
        if self.tls or self.user:
            asyncio.run(self._log_in(server))

    async def _log_in(self, server: str) -> None:
        from aiokafka import conn, errors

        host, _, port = server.rpartition(":")
        options = self.client_options | {"request_timeout_ms": LOGIN_TIMEOUT_MS}
        try:
            (await conn.create_conn(host.strip("[]"), int(port), **options)).close()
        except ssl.SSLCertVerificationError as error:
            raise InputError(
                f"Cannot trust Kafka at {server}: {error.verify_message}. {PREFIX}CA names the "
                "file of the authority that signed its certificate."
            ) from None
        except (errors.SaslAuthenticationFailed, errors.UnsupportedSaslMechanismError):
            raise InputError(
                f"Kafka at {server} refused the user {self.user!r} by {self.mechanism}. Check "
                f"{PREFIX}USER, {PREFIX}PASSWORD and {PREFIX}MECHANISM."
            ) from None
        except (OSError, ValueError, errors.KafkaError):
            return  # it may be starting, or one of several; the client will retry and report it


def private_login(password_file: Path) -> dict[str, str]:
    """The login variables for a private Kafka that this data folder's `up` did not start."""
    login = {"TLS": "0", "USER": USER, "PASSWORD": read_password(password_file)}
    return {PREFIX + name: value for name, value in login.items()}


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
