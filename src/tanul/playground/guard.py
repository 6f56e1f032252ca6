"""Only our own page may talk to the server, and the page may load nothing from elsewhere."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose


class Guard:
    def __init__(self, app: ASGIApp, port: int) -> None:
        self.app = app
        # Browsers leave the port of plain HTTP out.
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, is_socket = Headers(scope=scope), scope["type"] == "websocket"
        host = headers.get("host")
        # A strange Host is another site's name, made to point here. A browser gives every
        # WebSocket an Origin, but none to a plain visit.
        origins = [f"http://{host}"] if is_socket else [f"http://{host}", None]
        if host not in self.hosts or headers.get("origin") not in origins:
            refusal = PlainTextResponse("The playground answers only its own page.", 403)
            await (WebSocketClose() if is_socket else refusal)(scope, receive, send)
            return

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_policy(host))
            await send(message)

        await self.app(scope, receive, send_with_policy)


def _policy(host: str) -> dict[str, str]:
    return {
        "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
        f"img-src 'self'; connect-src ws://{host}; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "no-cache",
    }
