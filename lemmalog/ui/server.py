"""The HTTP server: the page's files, one address for each view, and the feed as a stream of JSON lines."""

import inspect
import json
import secrets
import socket
import tempfile
import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import anyio
import uvicorn
from anyio.to_thread import run_sync
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from lemmalog.client.blocking import Client
from lemmalog.client.common import Closing
from lemmalog.errors import Error, UnavailableError, UsageError
from lemmalog.ui import answers, entities, operators, overview, proofs
from lemmalog.ui.feed import Tail
from lemmalog.ui.guard import Guard, describe, refusal

View = Callable[..., dict[str, Any]]

# All that a request can reach. Each takes the client, and the request's parameters as text.
_VIEWS: dict[str, View] = {
    "query": answers.query,
    "why": proofs.why,
    "entity": entities.entity,
    "episode": entities.episode,
    "escalations": entities.escalations,
    "operators": operators.operators,
}
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_MOST_FEEDS = 16  # each keeps one of the 40 threads waiting
_LONGEST_REQUEST = 4 << 20


class Site(Closing):
    """A port on loopback, and the token that opens it."""

    def __init__(self, port: int) -> None:
        self._open = ExitStack()
        try:
            self._socket = self._open.enter_context(socket.create_server(("127.0.0.1", port)))
        except OSError as error:
            cause = f"cannot listen on port {port}: {(error.strerror or '').partition(' (')[0]}"
            raise UsageError(cause, "pass another --port, or none") from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}/#token={self._token}"

    def serve(self, client: Client, space: str) -> None:
        """Until a signal comes."""

        class Server(uvicorn.Server):
            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                await run_sync(client.close)  # which ends the feeds and queries that would be waited for
                await super().shutdown(sockets)

        config = uvicorn.Config(
            _application(client, space, self._token),
            http="h11",
            ws="none",
            lifespan="off",
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
            h11_max_incomplete_event_size=_LONGEST_REQUEST,
        )
        Server(config).run([self._socket])

    def open_browser(self) -> None:
        """Through a private file, since other users can read a browser's arguments."""
        page = self._open.enter_context(tempfile.NamedTemporaryFile("w", prefix="lemmalog-", suffix=".html"))  # noqa: SIM115
        page.write(f'<meta http-equiv="refresh" content="0;url={self.url}">')
        page.flush()
        threading.Thread(target=webbrowser.open, args=[Path(page.name).as_uri()], daemon=True).start()

    def close(self) -> None:
        self._open.close()


def _application(client: Client, space: str, token: str) -> Guard:
    files = {f"/{path.name}": path for path in Path(__file__).parent.iterdir() if path.suffix in _TYPES}
    files["/"] = files["/index.html"]
    views = _VIEWS | {"overview": lambda client, epoch="": overview.overview(client, epoch) | {"space": space}}
    feeds = anyio.Semaphore(_MOST_FEEDS)

    def file(request: Request) -> Response:
        path = files[request.scope["path"]]
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    def view(function: View, request: Request) -> Response:
        return JSONResponse(_call(function, client, request))

    async def feed(request: Request) -> Response:
        if not feeds.value:
            raise UnavailableError(f"{_MOST_FEEDS} feeds are open", "close some tabs")
        return StreamingResponse(lines(_call(Tail, client, request)), media_type="application/x-ndjson")

    async def lines(tail: Tail) -> AsyncIterator[str]:
        """The next message is made only once the last is out, so a slow page holds nothing here."""
        try:
            async with feeds:
                while True:
                    yield json.dumps(await run_sync(tail.read)) + "\n"
        except Error as error:
            yield json.dumps(describe(error)) + "\n"
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(tail.close)

    routes = [Route(path, file) for path in files] + [Route("/api/feed", feed)]
    routes += [Route(f"/api/{name}", partial(view, function)) for name, function in views.items()]
    return Guard(Starlette(routes=routes, exception_handlers={Error: _refuse}), token, frozenset(files))


def _call(function: Callable[..., Any], client: Client, request: Request) -> Any:
    try:
        arguments = inspect.signature(function).bind(client, **request.query_params)
    except TypeError as error:
        raise UsageError(f"the request is malformed: {error}", "reload the page") from None
    return function(*arguments.args, **arguments.kwargs)


async def _refuse(request: Request, error: Exception) -> Response:
    assert isinstance(error, Error)
    return refusal(error, 503 if isinstance(error, UnavailableError) else 400)
