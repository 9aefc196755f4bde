"""Where the broker is, and how to get in."""

import os
import ssl
from pathlib import Path
from typing import Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, ValidationError, field_validator, model_validator

from leafwatch.core.settings import LocalPath, Section, SettingsError

USERNAME_VARIABLE = "LEAFWATCH_MQTT_USERNAME"
PASSWORD_VARIABLE = "LEAFWATCH_MQTT_PASSWORD"

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_URL_RULE = "the broker's address must look like mqtt://HOST:1883, or mqtts://HOST:8883 for TLS"


class BrokerSettings(Section):
    url: str = Field(repr=False, description="`mqtt://HOST[:1883]`, or `mqtts://HOST[:8883]` for TLS")
    username: str | None = Field(default=None, description=f"Or the variable `{USERNAME_VARIABLE}`")
    password_file: LocalPath | None = Field(
        default=None, description=f"A file that holds the password; or the variable `{PASSWORD_VARIABLE}`"
    )
    ca_file: LocalPath | None = Field(
        default=None, description="The authority that signed the broker's certificate, if the system does not know it"
    )
    cert_file: LocalPath | None = Field(default=None, description="A client certificate, if the broker asks for one")
    key_file: LocalPath | None = Field(default=None, description="That certificate's private key")
    protocol: Literal["5", "3.1.1"] = Field(default="5", description="MQTT version. Only 5 reports a refused message")
    keepalive_seconds: int = Field(default=60, ge=5, le=3600, description="A dead link is noticed within twice this")

    @classmethod
    def from_options(cls, url: str, password_file: Path | None, ca_file: Path | None, protocol: str) -> Self:
        """For a command line: a mistake raises `SettingsError`."""
        try:
            return cls.model_validate(
                {"url": url, "password_file": password_file, "ca_file": ca_file, "protocol": protocol}
            )
        except ValidationError as error:
            raise SettingsError(error.errors()[0]["msg"].removeprefix("Value error, ")) from None

    @field_validator("protocol", mode="before")
    @classmethod
    def _as_text(cls, version: object) -> str:
        return "5" if str(version) == "5.0" else str(version)

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        try:
            parts = urlsplit(url.strip())
            host = (parts.hostname or "").encode("idna")
            sound = parts.scheme in _PORTS and host and b" " not in host and parts.port != 0
        except ValueError:  # its text could quote a password
            raise ValueError(_URL_RULE) from None
        if not sound or parts.path.strip("/") or parts.query or parts.fragment:
            raise ValueError(_URL_RULE)
        return url.strip()

    @model_validator(mode="after")
    def _check_tls(self) -> Self:
        if (self.ca_file or self.cert_file) and not self.tls:
            raise ValueError("a certificate is given, but the address does not start with mqtts://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def tls(self) -> bool:
        return urlsplit(self.url).scheme == "mqtts"

    @property
    def host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def port(self) -> int:
        parts = urlsplit(self.url)
        return parts.port or _PORTS[parts.scheme]

    @property
    def address(self) -> str:
        """The URL without its credentials, fit to print."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"

    def credentials(self) -> tuple[str | None, str | None]:
        parts = urlsplit(self.url)
        username = self.username or unquote(parts.username or "") or os.environ.get(USERNAME_VARIABLE) or None
        password = unquote(parts.password or "") or os.environ.get(PASSWORD_VARIABLE) or None
        if self.password_file:
            try:
                lines = self.password_file.read_text(encoding="utf-8-sig").split("\n")
                password = "\n".join(filter(str.strip, lines))
            except OSError as error:
                raise SettingsError(f"password file {self.password_file}: {error.strerror}") from None
            except UnicodeError:
                raise SettingsError(f"password file {self.password_file}: save it as UTF-8") from None
        if password and not username:
            raise SettingsError("there is a password for the broker, but no username")
        return username, password

    def tls_context(self) -> ssl.SSLContext:
        """Verifies the broker's certificate and name."""
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise SettingsError(f"certificate authority {self.ca_file}: {error.strerror}") from None
        # Python 3.13 adds checks of form that fail an authority made by Mosquitto's own recipe, which has no key usage.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert_file:
            try:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except OSError as error:
                raise SettingsError(f"client certificate {self.cert_file} or its key: {error.strerror}") from None
        return context
