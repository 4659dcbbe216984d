"""What every request must pass, and the headers that every reply carries.

The token reaches the page in the fragment of its address, which a browser sends to nobody, and comes back in a header.
It is no cookie, since those go to every port of a host. The page's own files hold no data, and need no token.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lemmalog.errors import AccessError, Error, UsageError

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_HOSTS = ("127.0.0.1", "localhost")


def describe(error: Error) -> dict[str, object]:
    place = {"line": error.line, "column": error.column}
    return {"error": {"kind": type(error).__name__, "cause": error.cause, "fix": error.fix} | place}


def refusal(error: Error, status: int) -> Response:
    return JSONResponse(describe(error), status)


class Guard:
    def __init__(self, app: ASGIApp, token: str, public: frozenset[str]) -> None:
        self._app, self._credentials, self._public = app, f"Bearer {token}".encode(), public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._refuse(scope) or self._app)(scope, receive, send_with_headers)

    def _refuse(self, scope: Scope) -> Response | None:
        headers, fix = Headers(scope=scope), "open the address that `lemmalog ui` printed"
        host, _, port = headers.get("host", "").lower().partition(":")
        if host not in _HOSTS or not (port == "" or port.isdigit()):  # any port, since a tunnel may have its own
            return refusal(AccessError("the request names another host", fix), 403)
        if scope["method"] not in ("GET", "HEAD"):
            response = refusal(UsageError("the inspector only reads", "write with the other commands"), 405)
            response.headers["Allow"] = "GET, HEAD"
            return response
        offered = headers.get("authorization", "").encode("latin-1")
        if scope["path"] not in self._public and not secrets.compare_digest(offered, self._credentials):
            return refusal(AccessError("the token is missing, or is that of another run", fix), 401)
        return None
