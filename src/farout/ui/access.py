"""Who may use the app: a login token, and no requests from other sites."""

from __future__ import annotations

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

LOOPBACK = ("127.0.0.1", "localhost", "::1")

HEADERS = {
    # Plot styles its drawings inline.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
"""What every response has, unless it sets its own."""

REPORT_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
)
"""For a stored report, which may run its scripts but cannot call the app."""


@dataclass(frozen=True)
class Access:
    token: str
    hosts: Collection[str] = ()
    """Names besides loopback's that the app answers to, such as a proxy's."""

    def refusal(self, request: Request) -> str | None:
        """Why a request is refused whoever is logged in, if it is."""
        headers = request.headers
        # Another site can point a name of its own at 127.0.0.1, and would then count as the same origin.
        if request.url.hostname not in (*LOOPBACK, *self.hosts):
            return (
                "The app does not answer to this host name. Use 127.0.0.1, or give the name to --allow-host."
            )
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if "origin" in headers and urlsplit(headers["origin"]).netloc != headers.get("host"):
            foreign = True
        # A link may open the app, as from a notebook's terminal. That changes and reveals nothing.
        if foreign and not (request.method == "GET" and headers.get("sec-fetch-dest") == "document"):
            return "The app takes no requests from other sites. Open it in a tab of its own."
        return None

    def is_logged_in(self, request: Request) -> bool:
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        return self._is_token(request.cookies.get(self._cookie, bearer))

    def log_in(self, request: Request) -> Response | None:
        """If the address holds the token, a redirect that moves it to a cookie, out of the address bar."""
        if not self._is_token(request.query_params.get("token", "").strip()):
            return None
        response = RedirectResponse("/", 303)
        response.set_cookie(self._cookie, self.token, httponly=True, samesite="lax")
        return response

    @property
    def _cookie(self) -> str:
        """Cookies are shared between ports, so each app's has a name of its own."""
        return f"farout-{hashlib.sha256(self.token.encode()).hexdigest()[:8]}"

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self.token.encode())
