"""Who may use the service: the rules for the address, Host, Origin and the token."""

import hmac
import ipaddress
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from soundmind.errors import InputError

TOKEN_PROTOCOL = "bearer."
"""Browsers cannot set a WebSocket's headers, so the token may follow this as a subprotocol."""

_AUTHORITY = re.compile(r"(?:\[([0-9a-f:.]+)\]|([\w.-]+))(?::\d{1,5})?", re.ASCII)
_TOKEN = re.compile(r"[\w.~-]{16,}", re.ASCII)


@dataclass(frozen=True)
class Access:
    host: str = "127.0.0.1"
    """The address to bind."""
    token: str | None = None
    names: Sequence[str] = ()
    """Further host names by which clients reach the service, such as a proxy's."""

    def __post_init__(self) -> None:
        advice = "Set SOUNDMIND_TOKEN, for example to what `openssl rand -hex 24` prints."
        if self.token is None and not self.is_local:
            where = self.names[0] if _is_loopback(self.host) else self.host
            raise InputError(f"Other machines can reach {where!r}, so it needs a token. {advice}")
        if self.token is not None and not _TOKEN.fullmatch(self.token):
            raise InputError(f"A token is 16 or more letters, digits or any of ._~-. {advice}")

    @property
    def is_local(self) -> bool:
        return _is_loopback(self.host) and not self.names

    def stranger(self, headers: Mapping[str, str]) -> str | None:
        """Why a request may come from another site's page, by DNS rebinding or directly."""
        authority = headers.get("host", "").lower()
        name = _name(authority)
        names = [each.lower() for each in self.names]
        # Only a name can be rebound to this machine, so any address will do.
        if not (name in ("localhost", self.host.lower(), *names) or _address(name)):
            return "This service does not answer to that Host. Start it with --allow-host NAME."
        origin = headers.get("origin")
        if origin is None:
            return None
        origin = origin.lower().partition("://")[2]
        if origin != authority and _name(origin) not in names:
            return "Pages of another Origin may not use this service."
        return None

    def admits(self, headers: Mapping[str, str], protocols: Sequence[str]) -> bool:
        if self.token is None:
            return True
        scheme, _, credentials = headers.get("authorization", "").partition(" ")
        offered = [credentials] if scheme.lower() == "bearer" else []
        offered += [
            p.removeprefix(TOKEN_PROTOCOL) for p in protocols if p.startswith(TOKEN_PROTOCOL)
        ]
        return any(hmac.compare_digest(each.encode(), self.token.encode()) for each in offered)


def _name(authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority)
    return (match[1] or match[2]) if match else ""


def _address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"
