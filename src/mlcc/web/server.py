"""A server for this machine alone. Addresses start with a secret, and name questions by number."""

import contextlib
import inspect
import logging
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from flask import Blueprint, Flask, Response, abort, json, jsonify, request, send_from_directory
from werkzeug.serving import make_server

from mlcc.data.answers.store import WORDS
from mlcc.errors import InputError
from mlcc.web.work import Given, Holds, Wanted, Work

_LOOPBACK = "127.0.0.1"
_PAGE = Path(__file__).parent / "page"
# Stated here, since `mimetypes` reads the registry on Windows, where .js can be text/plain.
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_SECONDS_BETWEEN_REFRESHES = 0.5
_LARGEST_GRID = 64
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; media-src blob:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
Value = TypeVar("Value")


def serve(work: Work, port: int, *, browser: bool, started: Callable[[str], None]) -> None:
    """Serve the page until Ctrl-C. `started` is given its address."""
    token, lock = secrets.token_urlsafe(24), threading.Lock()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its log would repeat the secret for each request
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another, or leave --port out."
        ) from None
    with listener:
        app = _guarded_app(token)
        app.register_blueprint(_routes(work, lock), url_prefix=f"/{token}")
        server = make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with contextlib.suppress(KeyboardInterrupt):
            started(address)
            if browser:  # opening a text browser returns only when that exits
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            while True:
                time.sleep(_SECONDS_BETWEEN_REFRESHES)
                with lock:
                    work.refresh()
        server.shutdown()
    lock.acquire()  # never released, so that no request changes anything after the command's summary


def _guarded_app(token: str) -> Flask:
    app = Flask(__name__, static_folder=None)

    @app.before_request
    def _refuse_strangers() -> None:
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that mlcc printed.")

    @app.after_request
    def _add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def _say_why(error: Exception) -> Response:
        return Response(str(error), 409, mimetype="text/plain")

    return app


def _routes(work: Work, lock: threading.Lock) -> Blueprint:
    routes, holds = Blueprint("page", __name__), Holds()
    files = {path.name: _TYPES[path.suffix] for path in _PAGE.iterdir() if path.suffix in _TYPES}

    def checked_number(number: Any) -> int:
        return number if work.has_question(_typed(number, int)) else abort(404)

    @routes.get("/", defaults={"name": "index.html"})
    @routes.get("/<name>")
    def _file(name: str) -> Response:
        return send_from_directory(_PAGE, name, mimetype=files[name]) if name in files else abort(404)

    @routes.get("/state")
    def _state() -> Response:
        with lock:
            return jsonify(work.state())

    @routes.post("/questions")
    def _questions() -> Response:
        body = _typed(request.json, dict)
        wanted = Wanted(
            size=min(max(_typed(body.get("size"), int), 1), _LARGEST_GRID),
            label=_typed(body.get("label") or "", str) or None,
            checks=None if body.get("checks") is None else _typed(body["checks"], bool),
            excluded=set(map(checked_number, _typed(body.get("skipped", []), list))),
        )
        with lock:
            questions = holds.hand_out(work, _typed(body.get("tab"), str), wanted)
            return jsonify(questions=questions, state=work.state())

    @routes.post("/leave/<tab>")
    def _leave(tab: str) -> Response:
        with lock:
            holds.release(tab)
        return Response(status=204)

    @routes.post("/answers")
    def _answers() -> Response:
        body = _typed(request.json, dict)
        answers = [
            Given(
                checked_number(each.get("number")),
                _typed(each.get("value"), str),
                _typed(each.get("seen", 0), int),
            )
            for each in (_typed(each, dict) for each in _typed(body.get("answers"), list))
        ]
        if any(answer.value not in WORDS for answer in answers):
            abort(400)
        with lock:
            return jsonify(questions=work.record(answers, _typed(body.get("who") or work.who, str)))

    @routes.post("/actions/<name>")
    def _action(name: str) -> Response:
        action, keywords = work.actions.get(name) or abort(404), _typed(request.json, dict)
        try:
            inspect.signature(action).bind(**keywords)
        except TypeError:
            abort(400)
        with lock:
            action(**keywords)
            return jsonify(work.state())

    @routes.get("/media/<int:number>/<any(thumbnail, whole, large, surroundings, spectrogram):view>")
    def _media(number: int, view: str) -> Response:
        content = work.content(checked_number(number), view)
        return Response(content.body, mimetype=content.type, headers={"X-Axes": json.dumps(content.axes)})

    return routes


def _typed(value: Any, kind: type[Value]) -> Value:
    return value if isinstance(value, kind) else abort(400)
