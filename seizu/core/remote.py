"""The command line's connection to a server, and the credentials that `seizu login` keeps for each."""

import json
import os
import re
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import platformdirs
from filelock import FileLock

from seizu.config import config, is_private_channel
from seizu.core.errors import Problem
from seizu.core.storable import Json

CLIENT_ID = "seizu-cli"
"""The command line's id as an OAuth client."""
_TIMEOUT = httpx.Timeout(300, connect=10)


class Unreachable(Problem):
    """The server, or the proxy before it, gave no answer of Seizu's."""


def origin_of(address: str) -> str:
    """Give a server's address its one spelling, under which its credentials are kept."""
    try:
        url = httpx.URL(address.strip())
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    is_bare = url.raw_path.rstrip(b"/") in (b"", b"/api/v1") and not url.userinfo
    if url.scheme not in ("http", "https") or not url.host or not is_bare or (url.port or 0) > 65_535:
        raise Problem("--api-url or SEIZU_API_URL must be a scheme and host, such as https://seizu.example.com.")
    origin = f"{url.scheme}://{url.netloc.decode()}"
    if not is_private_channel(origin):
        raise Problem(f"Your token would go to {origin} unencrypted. Use https, or a tunnel to this machine.")
    return origin


def checked_token(token: str, source: str) -> str:
    if not re.fullmatch(r"[!-~]+", token):
        raise Problem(f"{source} must hold one token and nothing else. Make one under API tokens.")
    return token


def credentials_path() -> Path:
    # Not "seizu": on macOS that would be the data folder.
    return platformdirs.user_config_path("seizu-cli") / "credentials.json"


def _stored() -> dict[str, Json]:
    path = credentials_path()
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise Problem(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError:
        stored = None
    if not isinstance(stored, dict) or not all(isinstance(it, dict) and "access_token" in it for it in stored.values()):
        raise Problem(f"{path} is damaged. Delete it, and run `seizu login` again.")
    return stored


@contextmanager
def changing_credentials() -> Iterator[dict[str, Json]]:
    """Lend out the tokens by origin, and save them. The lock keeps two commands from spending one refresh token."""
    path = credentials_path()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{path}.lock", mode=0o600):
            stored = _stored()
            yield stored
            # Only its owner can read a temporary file, and replacing leaves no half-written one.
            with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
                json.dump(stored, file, indent=2)
                file.flush()
                os.fsync(file.fileno())
            Path(file.name).replace(path)
    except OSError as error:
        raise Problem(f"Cannot write {path}: {error.strerror}.") from None


class Server:
    """A Seizu somewhere else. Whatever goes wrong is raised as a `Problem`, a refusal with the server's own words."""

    def __init__(self, address: str) -> None:
        self.origin = origin_of(address)
        is_here = is_private_channel(self.origin.replace("https:", "http:"))  # This machine needs no proxy.
        self._http = httpx.Client(
            base_url=self.origin, timeout=_TIMEOUT, verify=ssl.create_default_context(), trust_env=not is_here
        )

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, route: str, **options: Any) -> Json:
        with self.request(method, route, **options) as response:
            return {} if response.status_code == 204 else self._json(response)

    @contextmanager
    def request(self, method: str, route: str, token: str = "", **options: Any) -> Iterator[httpx.Response]:
        """Open a route of the REST API as the user, or with `token`. The answer's body is still to be read."""
        headers = options.pop("headers", {})

        def send(bearer: str) -> httpx.Response:
            signed = headers | {"Authorization": f"Bearer {bearer}"}
            prepared = self._http.build_request(method, f"/api/v1{route}", headers=signed, **options)
            return self._http.send(prepared, stream=True)

        is_stored = not (token or config.SEIZU_TOKEN)
        token = token or self._token()
        with self._reaching():
            response = send(token)
            try:
                if response.status_code == 401 and is_stored and (renewed := self._renewed(token)):
                    response.close()
                    response = send(renewed)
                if not response.is_success:
                    raise self._refusal(response, is_stored=is_stored)
                yield response
            finally:
                response.close()

    def oauth(self, endpoint: str, **form: str) -> Json:
        """Post a form to an OAuth endpoint. A refusal is returned, with its `error`."""
        with self._reaching():
            response = self._http.post(f"/oauth/{endpoint}", data={"client_id": CLIENT_ID, **form})
            if response.status_code not in (200, 400, 401):
                raise self._not_seizu(response)
            return {} if response.is_success and not response.content else self._json(response)

    def issuer(self) -> str:
        """Ask for the address at which the server signs people in."""
        with self._reaching():
            response = self._http.get("/.well-known/oauth-authorization-server")
            if not (issuer := self._json(response).get("issuer")):
                raise self._not_seizu(response)
            return str(issuer)

    def _token(self) -> str:
        if config.SEIZU_TOKEN:
            return checked_token(config.SEIZU_TOKEN, "SEIZU_TOKEN")
        if stored := _stored().get(self.origin):
            return str(stored["access_token"])
        raise Problem(f"You are not signed in. Run `seizu login --api-url {self.origin}`, or set SEIZU_TOKEN.")

    def _renewed(self, refused: str) -> str:
        """Return a newer token than this, or nothing. Another command may have fetched one already."""
        with changing_credentials() as stored:
            own = stored.get(self.origin, {})
            if own.get("access_token") == refused and "refresh_token" in own:
                answer = self.oauth("token", grant_type="refresh_token", refresh_token=own["refresh_token"])
                if "access_token" in answer:
                    own = stored[self.origin] = answer
        return "" if own.get("access_token") == refused else str(own.get("access_token", ""))

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            advice = "Name its authority in SSL_CERT_FILE." if "CERTIFICATE" in str(error) else "Check the address."
            raise Unreachable(f"Cannot connect to {self.origin} ({error}). {advice}") from None
        except httpx.RequestError as error:
            cause = f"The connection to {self.origin} broke ({str(error) or 'no answer'})."
            raise Unreachable(f"{cause} The request may still have taken effect.") from None

    def _json(self, response: httpx.Response) -> Json:
        try:
            body = json.loads(response.read())
        except ValueError:
            body = None
        if not isinstance(body, dict):
            raise self._not_seizu(response)
        return body

    def _not_seizu(self, response: httpx.Response) -> Unreachable:
        said = f"{self.origin} answered {response.status_code}, and not as Seizu does."
        if response.has_redirect_location:
            return Unreachable(f"{said} It redirects to {response.headers['location'][:200]!a}, which is not followed.")
        return Unreachable(f"{said} Check the address, and any proxy before the server.")

    def _refusal(self, response: httpx.Response, *, is_stored: bool) -> Problem:
        error = self._json(response).get("error")
        if not isinstance(error, dict) or not {"code", "message"} <= error.keys():
            return self._not_seizu(response)
        message = re.sub("[\x00-\x09\x0b-\x1f\x7f-\x9f]", "", str(error["message"]))
        if response.status_code == 401 and is_stored:
            message += f" Run `seizu login --api-url {self.origin}`."
        return Problem(message, code=error["code"], status=response.status_code, fields=error.get("fields"))
