"""Refuses a request before any work is done on it."""

from urllib.parse import urlsplit

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from plotrec.server.messages import MAX_BODY_BYTES

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class Guards:
    """Limits the body. On loopback it also checks the host's name, or any web page could read users' ratings by
    pointing a name of its own at this machine."""

    def __init__(self, app: ASGIApp, hosts: tuple[str, ...] | None) -> None:
        self._app, self._hosts = app, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = dict(scope["headers"])
        if self._hosts and _host_name(headers.get(b"host", b"")) not in self._hosts:
            detail = "This server answers only to loopback names. To serve others, start it with --host 0.0.0.0."
            return await JSONResponse({"detail": detail}, 421)(scope, receive, send)

        body, size, has_more = b"", int(headers.get(b"content-length", 0)), True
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
