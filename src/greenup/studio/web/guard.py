"""Keeping other programs and other web pages out: a token in every path, Host, Origin and a policy."""

import secrets

from flask import Flask, Response, abort, request

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
LOOPBACK = ("127.0.0.1", "localhost")


def guard(app: Flask, token: str) -> None:
    """The token is no cookie, since a browser sends those to every port of a host."""

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host", "")
        if host.partition(":")[0] not in LOOPBACK:  # a name that was rebound to this machine
            abort(403, "The studio answers only at 127.0.0.1.")
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            abort(403, "The studio answers only its own page.")
        given = request.path.lstrip("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that `greenup studio` printed.")

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.setdefault("Cache-Control", "no-store")
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        return response
