"""The page's files, and one WebSocket for each tab. Uploads and downloads go through it too."""

import json
import mimetypes
from contextlib import suppress
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.routing import Mount, WebSocketRoute
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp
from starlette.websockets import WebSocket, WebSocketDisconnect

from tanul.errors import TanulError
from tanul.playground import settings
from tanul.playground.guard import Guard
from tanul.playground.session import Session
from tanul.playground.upload import MOST_BYTES

MOST_TABS = 8
TOO_MANY_TABS = 1013  # the WebSocket code for "try again later"
LIMITS = {
    "bytes": MOST_BYTES,
    "layers": settings.MOST_LAYERS,
    "units": settings.MOST_UNITS,
    "points": settings.MOST_POINTS,
    "reach": settings.REACH,
}


def make_app(port: int) -> ASGIApp:
    tabs: set[Session] = set()

    async def talk(socket: WebSocket) -> None:
        await socket.accept()
        if len(tabs) >= MOST_TABS:
            await socket.close(TOO_MANY_TABS)
            return
        tabs.add(session := Session())
        try:
            with suppress(WebSocketDisconnect):
                await socket.send_json(LIMITS)
                while (message := await socket.receive())["type"] == "websocket.receive":
                    reply = await run_in_threadpool(_reply, session, message.get("text") or "")
                    await socket.send_text(reply)
        finally:
            tabs.remove(session)

    mimetypes.add_type("text/javascript", ".js")  # Windows may know better, and be wrong
    page = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
    return Guard(Starlette(routes=[WebSocketRoute("/talk", talk), Mount("/", page)]), port)


def _reply(session: Session, text: str) -> str:
    try:
        question = json.loads(text)
    except ValueError, RecursionError:
        question = None
    try:
        if not isinstance(question, dict):
            raise TanulError("A question is a JSON object.")
        return json.dumps(session.answer(question))
    except TanulError as error:
        return json.dumps({"error": str(error)})
