"""An HTTP server that the user named, with the secrets that go to it and nowhere else."""

import base64
import os
from collections.abc import Iterator
from http.client import responses
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit, urlunsplit

import requests

from oddspan.core.errors import InputError, OddspanError
from oddspan.core.text import clipped
from oddspan.core.version import __version__

CONNECT_SECONDS = 5
LONGEST_PAUSE_SECONDS = 15


class ServerError(OddspanError):
    """A server could not be reached, or refused. The message holds no secret."""

    def __init__(self, message: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.status, self.retry_after = status, retry_after

    @property
    def may_pass(self) -> bool:
        """Whether the same request may succeed later."""
        return self.status is None or self.status in (408, 429) or self.status >= 500


def pauses() -> Iterator[float]:
    """Seconds to wait after each failure in a row."""
    pause = 0.5
    while True:
        yield pause
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)


class Endpoint:
    """Secrets come from ``ODDSPAN_<SERVICE>_TOKEN``, or ``_USER`` and ``_PASSWORD``.

    Each name may end in ``_FILE``. A file is read for every request, since tokens are rotated.
    """

    def __init__(self, service: str, url: str, token_file: Path | None = None) -> None:
        self._prefix, self._token_file = f"ODDSPAN_{service.upper()}", token_file
        try:
            self._url = urlsplit(url.strip() if "://" in url else f"http://{url.strip()}")
            self._url.port  # noqa: B018  Raises if the port is no number.
            requests.Request("GET", self._url.geturl()).prepare()
            is_valid = self._url.scheme in ("http", "https")
        except ValueError:
            is_valid = False
        if not is_valid:
            # The address is not repeated: it may hold a password.
            raise InputError(f"--{service.lower()} takes an address such as http://localhost:9090.")
        self._host = self._url.netloc.rpartition("@")[2]
        self.origin = f"{self._url.scheme}://{self._host}"
        """Safe to show. A webhook's path is often its secret."""
        self.name = f"{service} at {self.origin}"
        self._session = requests.Session()
        self._session.headers["User-Agent"] = f"oddspan/{__version__}"
        self._authorization()

    def request(self, method: str, path: str, seconds: float, **options: Any) -> requests.Response:
        """One attempt. ``path`` follows that of the address, unless the address ends in it."""
        base = self._url.path
        if path:
            base = base.rstrip("/").removesuffix(path).removesuffix(path.rpartition("/")[0])
        url = urlunsplit((self._url.scheme, self._host, base + path, self._url.query, ""))
        header = self._authorization()

        def sign(request: requests.PreparedRequest) -> requests.PreparedRequest:
            request.headers["Authorization"] = header
            return request

        try:
            # Only a GET survives every redirect. Requests drops the header if the host changes.
            response = self._session.request(
                method,
                url,
                auth=sign if header else None,
                timeout=(CONNECT_SECONDS, seconds),
                allow_redirects=method == "GET",
                **options,
            )
        except (requests.RequestException, ValueError) as error:
            raise ServerError(f"{self.name} cannot be reached: {_cause(error)}.") from None
        if response.status_code >= 300:
            wait = response.headers.get("Retry-After", "")
            asked = min(float(wait), 4 * LONGEST_PAUSE_SECONDS) if wait.isdecimal() else 0
            raise ServerError(self._refusal(response), response.status_code, asked)
        return response

    def without_secrets(self, text: str) -> str:
        """Some text from the server, which may echo what it was sent."""
        secrets = [self._authorization().partition(" ")[2], self._password(), self._url.query]
        for secret in filter(None, secrets):
            text = text.replace(secret, "***")
        return text

    def _refusal(self, response: requests.Response) -> str:
        status = response.status_code
        if status in (401, 403):
            if response.history and "Authorization" not in response.request.headers:
                return (
                    f"{self.name} redirects to a server that wants credentials ({status}). They "
                    "are sent only to the host that you name, so name that server."
                )
            problem = "refused the credentials" if self._authorization() else "wants credentials"
            return (
                f"{self.name} {problem} ({status}). Set {self._prefix}_TOKEN, "
                f"or {self._prefix}_USER and {self._prefix}_PASSWORD."
            )
        if status < 400:
            return f"{self.name} redirects ({status}). Name the address that it leads to."
        try:
            reason = str(response.json()["error"])
        except (ValueError, KeyError, TypeError):
            reason = responses.get(status, "no reason given")
        return f"{self.name} answered {status}: {clipped(self.without_secrets(reason), 300)}."

    def _authorization(self) -> str:
        token = _read_secret(self._token_file) if self._token_file else self._setting("TOKEN")
        if token:
            if not (token.isascii() and token.isprintable()):
                raise InputError(f"The token for {self.name} is not one line of ASCII text.")
            return f"Bearer {token.removeprefix('Bearer ')}"
        user, password = (
            self._setting("USER") or unquote(self._url.username or ""),
            self._password(),
        )
        if user or password:
            return f"Basic {base64.b64encode(f'{user}:{password}'.encode()).decode()}"
        return ""

    def _password(self) -> str:
        return self._setting("PASSWORD") or unquote(self._url.password or "")

    def _setting(self, name: str) -> str:
        file = os.environ.get(f"{self._prefix}_{name}_FILE")
        return _read_secret(Path(file)) if file else os.getenv(f"{self._prefix}_{name}", "").strip()


def _read_secret(path: Path) -> str:
    try:
        return path.expanduser().read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        # The path is not repeated, in case the secret itself was given in its place.
        raise InputError(
            f"The file of a token or password cannot be read: {error.strerror}."
        ) from None


def _cause(error: BaseException) -> str:
    """Why a request failed. The library's own message would quote the whole address."""
    if isinstance(error, requests.Timeout):
        return "it did not answer in time"
    if isinstance(error, requests.exceptions.SSLError):
        return "TLS failed. For a private authority, name its certificate in REQUESTS_CA_BUNDLE"
    if isinstance(error, requests.TooManyRedirects):
        return "it redirects without end"
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return (getattr(error, "strerror", None) or "the connection broke").lower()
