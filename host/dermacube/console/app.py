"""The pages of one set of records, as a WSGI application."""

from typing import Any, get_args
from urllib.parse import unquote

import flask
import jinja2
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from dermacube.console import live, office, opinions, patients, results
from dermacube.console.desk import Desk
from dermacube.core.errors import DermacubeError, NotFoundError
from dermacube.records import histology, rows, store
from dermacube.report.page import equip

_MOST_FILES, _MOST_GB = 500, 4
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data: blob:; base-uri 'none'; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_CHOICES = {
    "sex": rows.Sex,
    "skin_type": rows.SkinType,
    "site": rows.Site,
    "side": rows.Side,
    "immersion": rows.Immersion,
    "clinician_dx": rows.ClinicianDx,
    "biopsy_reason": rows.BiopsyReason,
}


def create_app(desk: Desk, other: str | None) -> flask.Flask:
    """`other` is the address of the practice records, or from those, of the real ones."""
    app = flask.Flask("dermacube.console")
    app.extensions["desk"] = desk
    app.config |= {"MAX_FORM_PARTS": _MOST_FILES + 10, "MAX_CONTENT_LENGTH": _MOST_GB * 2**30}
    loaders = [jinja2.PackageLoader(f"dermacube.{name}") for name in ("console", "report")]
    app.jinja_env.loader = jinja2.ChoiceLoader(loaders)
    equip(app.jinja_env).globals |= {
        "desk": desk,
        "practice": desk.casebook.records.practice,
        "other": other,
        "choices": {name: get_args(kind) for name, kind in _CHOICES.items()},
        "findings": histology.DIAGNOSES,
        "outside_use": rows.OUTSIDE_USE,
        "today": rows.today,
    }
    app.jinja_env.filters["local"] = lambda moment: f"{rows.local(moment):%Y-%m-%d %H:%M}"
    for module in (patients, live, results, opinions, office):
        app.register_blueprint(module.pages)

    @app.before_request
    def begin() -> None:
        typed = unquote(flask.request.headers.get("Operator", ""))
        store.operator.set(" ".join(flask.request.args.get("operator", typed).split()))
        if desk.station:
            desk.station.start()

    def turn_to(_: object, context: dict[str, Any], **__: object) -> None:
        """Whoever opens another patient or lesion, on any device, has moved on."""
        selection = desk.station and desk.station.selection
        if selection and not selection.ended and "patient" in context:
            records = desk.casebook.records
            visit = records.first(rows.Visit, "WHERE id = ?", selection.visit_id)
            opened = context.get("lesion")
            if not (visit and opened and opened.id == visit.lesion_id):
                selection.end("Another lesion has been selected.")

    flask.before_render_template.connect(turn_to, app, weak=False)

    @app.after_request
    def guard(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    for kind in (DermacubeError, OSError, HTTPException):
        app.register_error_handler(kind, _explain)
    return app


def _explain(error: Exception) -> ResponseReturnValue:
    message, status = str(error), 404 if isinstance(error, NotFoundError) else 400
    if isinstance(error, HTTPException):
        message, status = error.description or "", error.code or 500
    if isinstance(error, RequestEntityTooLarge):
        message = f"Send at most {_MOST_FILES} files and {_MOST_GB} GB, or use `dermacube records`."
    if flask.request.method == "POST":
        return {"error": message}, status
    return flask.render_template("error.html", message=message), status
