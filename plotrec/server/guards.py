"""Refuses a request before any work is done on it."""

from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plotrec.server.lanes import busy
from plotrec.server.messages import LARGE_BODY_BYTES, MAX_BODY_BYTES, MAX_LARGE_BODIES

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class Guards:
    """Limits a body, and how many large ones are held. On loopback it also checks the host's name, or any web page
    could read users' ratings by pointing a name of its own at this machine."""

    def __init__(self, app: ASGIApp, hosts: tuple[str, ...] | None) -> None:
        self._app, self._hosts, self._large_bodies = app, hosts, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if self._hosts and _host_name(headers.get(b"host", b"")) not in self._hosts:
            detail = "This server answers only to loopback names. To serve others, start it with --host 0.0.0.0."
            return await JSONResponse({"detail": detail}, 421)(scope, receive, send)

        size = int(headers.get(b"content-length", 0))
        is_large = size > LARGE_BODY_BYTES or b"transfer-encoding" in headers
        if is_large and self._large_bodies >= MAX_LARGE_BODIES:
            refusal = busy()
            return await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(
                scope, receive, send
            )
        self._large_bodies += is_large
        try:
            return await self._within_limit(size, scope, receive, send)
        finally:
            self._large_bodies -= is_large

    async def _within_limit(self, size: int, scope: Scope, receive: Receive, send: Send) -> None:
        body, has_more = b"", True
        while has_more and size <= MAX_BODY_BYTES:
            message = await receive()
            body, has_more = body + message.get("body", b""), message.get("more_body", False)
            size = len(body)
        if size > MAX_BODY_BYTES:
            detail = f"The body is over the limit of {MAX_BODY_BYTES:,} bytes."
            return await JSONResponse({"detail": detail}, 413)(scope, receive, send)

        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


def _host_name(header: bytes) -> str | None:
    try:
        return urlsplit(f"//{header.decode('latin-1')}").hostname
    except ValueError:
        return None
