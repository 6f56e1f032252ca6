"""Runs the playground on this computer alone, until Ctrl-C."""

import errno
import socket
from collections.abc import Callable
from contextlib import suppress

from tanul.errors import TanulError, missing_library
from tanul.messages import Option

LOOPBACK = "127.0.0.1"


def serve(port: int, ready: Callable[[str], None]) -> None:
    """Calls `ready` with the page's address. Port 0 is any free one."""
    try:
        import uvicorn
        import websockets  # noqa: F401  (uvicorn would only miss it at the first visit)

        from tanul.playground.app import LIMITS, make_app
    except ImportError:
        raise missing_library("The playground", "starlette", "uvicorn", "websockets") from None
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        port = listener.getsockname()[1]
        config = uvicorn.Config(
            make_app(port),
            log_level="error",
            lifespan="off",
            proxy_headers=False,
            ws_max_size=LIMITS["bytes"] * 3 // 2,  # base64 takes a third more
            ws_per_message_deflate=False,
        )
        ready(f"http://{LOOPBACK}:{port}/")
        uvicorn.Server(config).run([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else "is not open to this user"
        advice = "Choose another, or any free one: ", Option("port", 0)
        raise TanulError(f"Port {port} {why}. ", *advice) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # no frame waits for the next
    return listener
