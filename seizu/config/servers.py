"""Reading DATABASE_URL and REDIS_URL, which may name several servers, into what their clients take."""

import re
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

_SENTINEL_PORT = 26379
_SENTINEL_SIGN_IN = {"sentinel_username": "username", "sentinel_password": "password"}
REDIS_TIMEOUTS: dict[str, Any] = {"socket_connect_timeout": 1, "socket_timeout": 2}


@dataclass(frozen=True)
class Servers:
    """A URL whose hosts are separated by commas. Its parts are decoded."""

    scheme: str
    user: str
    password: str = field(repr=False)
    hosts: list[tuple[str, int | None]]
    path: str
    options: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Servers":
        if not (parts := re.match(r"(\w+)://(?:([^/?#]*)@)?([^/?#]*)([^?#]*)\??([^#]*)", url)):
            raise ValueError("must be a URL")
        scheme, sign_in, hosts, path, query = parts.groups("")
        user, _, password = sign_in.partition(":")
        try:
            places = [urlsplit(f"//{host.strip()}") for host in hosts.split(",")]
            found = [(unquote(place.hostname or ""), place.port) for place in places]
        except ValueError:
            raise ValueError("has a port that is not a number; percent-encode any / # or ? in a password") from None
        return cls(scheme, unquote(user), unquote(password), found, unquote(path.strip("/")), dict(parse_qsl(query)))


def check_database_url(url: str) -> str:
    if url and not url.startswith(("postgresql://", "postgres://")):
        raise ValueError("must be a URL that starts with postgresql:// or postgres://")
    if url:
        Servers.parse(url)
    return url.rstrip("/")


def postgres_settings(url: str) -> dict[str, Any]:
    """Return the part of Django's settings for a database that says where it is."""
    servers = Servers.parse(url)
    hosts = servers.options.get("host") or ",".join(host for host, _ in servers.hosts)
    # Left to itself, libpq takes the first host that answers, though it be a replica.
    wanted = {"target_session_attrs": "read-write"} if "," in hosts else {}
    ports = ",".join(str(port or "") for _, port in servers.hosts)
    return {
        "NAME": servers.path or "seizu",
        "USER": servers.user,
        "PASSWORD": servers.password,
        "HOST": ",".join(host for host, _ in servers.hosts),
        "PORT": ports if ports.strip(",") else "",
        "OPTIONS": wanted | servers.options,
    }


@dataclass(frozen=True)
class Sentinels:
    """Where to ask for the primary, and how to speak to it."""

    hosts: list[tuple[str, int]]
    primary_name: str
    own_options: dict[str, Any] = field(repr=False)
    primary_options: dict[str, Any] = field(repr=False)


def sentinels_in(url: str) -> Sentinels | None:
    """Read `sentinel://USER:PASSWORD@HOST,HOST/NAME/DATABASE`. None for the URL of one Redis."""
    if not url.startswith("sentinel"):
        return None
    servers = Servers.parse(url)
    if any(not host or ";" in host for host, _ in servers.hosts) or not (
        path := re.fullmatch(r"([^/]*[^/\d][^/]*)(?:/(\d+))?", servers.path)
    ):
        raise ValueError("must name the Sentinels and their primary, as in sentinel://one,two,three/mymaster/0")
    if unknown := [name for name in servers.options if not name.startswith("ssl_") and name not in _SENTINEL_SIGN_IN]:
        raise ValueError(f"takes sentinel_username, sentinel_password and ssl_ options, and not {unknown[0]}")
    shared = REDIS_TIMEOUTS | ({"ssl": True, **tls} if (tls := redis_tls_options(url)) else {})
    own = {name: servers.options[option] for option, name in _SENTINEL_SIGN_IN.items() if option in servers.options}
    primary = {"username": servers.user or None, "password": servers.password or None, "db": int(path[2] or 0)}
    hosts = [(host, port or _SENTINEL_PORT) for host, port in servers.hosts]
    return Sentinels(hosts, path[1], shared | own, shared | primary)


def redis_tls_options(url: str) -> dict[str, Any]:
    """Return the URL's `ssl_` options as redis-py reads them, with verification on. Nothing if it is without TLS."""
    if not url.startswith(("rediss://", "sentinels://")):
        return {}
    from redis.connection import parse_url

    given = parse_url(f"rediss://?{url.partition('?')[2]}")  # type: ignore[no-untyped-call]
    verified = {"ssl_cert_reqs": "required", "ssl_check_hostname": True}
    return verified | {name: value for name, value in given.items() if name.startswith("ssl_")}


def check_redis_url(url: str) -> str:
    """Refuse slips that the broker would take and the locks would not, so that they would go unnoticed."""
    if not url:
        return url
    if not url.startswith(("redis://", "rediss://", "sentinel://", "sentinels://")):
        raise ValueError("must be a URL that starts with redis://, rediss://, sentinel:// or sentinels://")
    if ";sentinel" in url:
        raise ValueError("must separate the Sentinels with commas, as in sentinel://one,two,three/mymaster/0")
    servers = Servers.parse(url)
    if not sentinels_in(url) and len(servers.hosts) > 1:
        raise ValueError("names several hosts, which only sentinel:// takes")
    if not redis_tls_options(url) and any(name.startswith("ssl_") for name in servers.options):
        raise ValueError(f"has ssl_ options, so it must start with {servers.scheme}s://")
    if servers.options.get("ssl_cert_reqs", "required") not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs must be required, optional or none, in small letters")
    return url.rstrip("/")
