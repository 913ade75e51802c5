"""A server for one person on this machine. Addresses start with a secret, and name questions by number."""

import contextlib
import logging
import secrets
import socket
import threading
import time
import webbrowser
from collections.abc import Callable
from pathlib import Path

from flask import Blueprint, Flask, Response, abort, jsonify, request, send_from_directory
from werkzeug.serving import make_server

from mlcc.console import note, warn
from mlcc.data.answers.store import WORDS, store_path
from mlcc.data.names import counted
from mlcc.errors import InputError
from mlcc.review.media import Media
from mlcc.review.session import Session

_LOOPBACK = "127.0.0.1"
_PAGE = Path(__file__).parent
# Stated here, since `mimetypes` reads the registry on Windows, where .js can be text/plain.
_TYPES = {"page.html": "text/html", "page.css": "text/css", "page.js": "text/javascript"}
_SECONDS_BETWEEN_REFRESHES = 0.5
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; media-src blob:; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def serve(
    session: Session,
    media: Media,
    port: int,
    *,
    browser: bool,
    started: Callable[[str], None],
    finished: Callable[[], None] | None,
) -> None:
    """Until Ctrl-C.

    `started` is given the page's address. `finished` is called whenever every question has an answer, and at
    the end.
    """
    token = secrets.token_urlsafe(24)
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # its log would repeat the secret for each request
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {error.strerror}. Choose another, or leave --port out."
        ) from None
    with listener:
        server = make_server(
            _LOOPBACK, port, _app(session, media, token), threaded=True, fd=listener.fileno()
        )
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        path = session.table.path
        with contextlib.suppress(KeyboardInterrupt):
            threading.Thread(target=server.serve_forever, daemon=True).start()
            started(address)
            left = counted(session.left, "question")
            note(f"{left} to go. Each answer is saved in {path}. Stop with Ctrl-C.")
            if browser:  # opening a text browser returns only when that exits
                threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
            _keep_in_step(session, finished)
        server.shutdown()
    session.refresh()
    total = len(session.table.histories)
    note(f"\n{total - session.left:,} of {counted(total, 'question')} have an answer.")
    if session.problem:
        warn(f"{session.problem} Keep {store_path(path).name} beside it: mlcc reads the answers from there.")
    if finished:
        finished()


def _keep_in_step(session: Session, finished: Callable[[], None] | None) -> None:
    """A spreadsheet may save the table while nobody is answering on the page."""
    reported: list[int] = []
    while True:
        time.sleep(_SECONDS_BETWEEN_REFRESHES)
        session.refresh()
        newest = [history.newest for history in session.table.histories]
        if finished and not session.left and newest != reported:
            reported = newest
            try:
                finished()
            except (InputError, OSError) as error:  # it is tried again at the end
                note(str(error))


def _app(session: Session, media: Media, token: str) -> Flask:
    app, pages = Flask(__name__, static_folder=None), Blueprint("review", __name__)

    def checked(question: int) -> int:
        return question if question < len(session.questions) else abort(404)

    @app.before_request
    def _refuse_strangers() -> None:
        if not secrets.compare_digest(request.path.split("/")[1].encode(), token.encode()):
            abort(403, "Open the whole address that mlcc review printed.")

    @app.after_request
    def _guard(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(InputError)
    @app.errorhandler(OSError)
    def _say_why(error: Exception) -> Response:
        return Response(str(error), 409, mimetype="text/plain")

    @pages.get("/", defaults={"name": "page.html"})
    @pages.get("/<any('page.css', 'page.js'):name>")
    def _file(name: str) -> Response:
        return send_from_directory(_PAGE, name, mimetype=_TYPES[name])

    @pages.get("/questions")
    def _questions() -> Response:
        """With no score and no given label, which would sway the answer."""
        pairs = [[question.id, question.label] for question in session.questions]
        return jsonify(kind=media.kind, table=session.table.path.name, questions=pairs)

    @pages.get("/answers")
    def _answers() -> Response:
        return jsonify(session.changes(request.args.get("since", 0, int)))

    @pages.get("/media/<int:question>")
    def _media(question: int) -> Response:
        content, kind = media.content(session.questions[checked(question)].id)
        return Response(content, mimetype=kind)

    @pages.put("/answers/<int:question>")
    def _answer(question: int) -> Response:
        if (answer := request.get_data(as_text=True)) not in WORDS:
            abort(400)
        session.answer(checked(question), answer, request.args.get("seen", 0, int))
        return _answers()

    app.register_blueprint(pages, url_prefix=f"/{token}")
    return app
