"""Keeps other sites, and anyone without the token, from reading or writing."""

from __future__ import annotations

import ipaddress
import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cogkr.errors import CogKRError

_TOKEN = re.compile(r"[A-Za-z0-9._~-]{16,256}")
_POLICY = (
    "default-src 'self'; script-src 'self'{}; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "cache-control": "no-cache",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def token_for(host: str, token: str | None) -> str | None:
    """The token to demand when listening on `host`. Only loopback may go without one."""
    if token is None:
        return None if is_loopback(host) else secrets.token_urlsafe(24)
    if not _TOKEN.fullmatch(token):
        raise CogKRError("the token must have 16 to 256 characters, each a letter, a digit or one of . _ ~ -")
    return token


class Guard:
    """Without a token, the Host must be a loopback name, which a site that points its own name here cannot send.

    The token travels in a header that browsers never add by themselves. Pages and scripts hold no data, and need none.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "")
        if not self.token and not is_loopback(re.sub(r":\d+$", "", host).strip("[]")):
            return 403, "this server answers only to a loopback name, such as 127.0.0.1; give it a token for others"
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return 403, "requests from other sites are refused"
        if not path.startswith("/api/"):
            return None
        if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return 403, "requests from other sites are refused"
        given = headers.get("authorization", "").encode()
        if self.token and not secrets.compare_digest(given, f"Bearer {self.token}".encode()):
            return 401, "this server needs its token, as the header `Authorization: Bearer TOKEN`"
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        policy = _POLICY.format(" 'unsafe-inline'" if scope["path"] == "/docs" else "")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update({**_HEADERS, "content-security-policy": policy})
            await send(message)

        app = self.app
        if refusal := self._refusal(scope["path"], Headers(scope=scope)):
            status, reason = refusal
            app = JSONResponse({"error": reason}, status, {"www-authenticate": "Bearer"} if status == 401 else None)
        await app(scope, receive, send_guarded)
