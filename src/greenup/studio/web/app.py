"""The studio's routes, all under one secret path."""

from importlib.resources import files
from pathlib import Path

from flask import Blueprint, Flask, Response, abort, request, send_file, send_from_directory
from werkzeug.exceptions import HTTPException

from greenup.core.errors import InputError
from greenup.studio.web import paint_routes, state, survey_routes, tiles
from greenup.studio.web.guard import guard
from greenup.studio.web.session import Session
from greenup.survey.commit import REPORT

STATIC = Path(__file__).parent / "static"
MAX_UPLOAD_BYTES = 2**27
# Stated here, since Windows takes them from its registry, where .js is often text/plain.
TYPES = {".js": "text/javascript", ".css": "text/css", ".html": "text/html"}


def create_app(session: Session, token: str) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.config.update(SESSION=session, MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES)
    guard(app, token)
    root = Blueprint("studio", __name__, url_prefix=f"/{token}")
    for part in (state, tiles, paint_routes, survey_routes):
        root.register_blueprint(part.blueprint)

    @root.get("/")
    @root.get("/static/<name>")
    def page(name: str = "index.html") -> Response:
        return send_from_directory(STATIC, name, mimetype=TYPES.get(Path(name).suffix))

    @root.get("/leaflet/<any('leaflet.js', 'leaflet.css'):name>")
    def leaflet(name: str) -> Response:
        data = (files("xstatic.pkg.leaflet") / "data" / name).read_bytes()
        return Response(data, mimetype=TYPES[Path(name).suffix])

    @root.get(f"/{REPORT}")
    def report() -> Response:
        path = (session.workspace.folder / REPORT).absolute()
        response = send_file(path) if path.is_file() else abort(404, "Run the survey first.")
        # It has its own policy. The sandbox keeps it from acting as the studio's page.
        response.headers["Content-Security-Policy"] = "sandbox allow-scripts allow-modals"
        return response

    @app.after_request
    def count_change(response: Response) -> Response:
        if request.method != "GET" and request.blueprint == "studio.survey":
            session.changes += 1
        return response

    @app.errorhandler(InputError)
    def refuse(error: InputError) -> Response:
        return Response(str(error), 400, mimetype="text/plain")

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> Response:
        return Response(error.description, error.code, mimetype="text/plain")

    app.register_blueprint(root)
    return app
