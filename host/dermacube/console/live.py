"""Imaging a lesion: the probe's state, its preview and its captures; or photographs instead."""

import secrets
from datetime import UTC, datetime

import flask
from flask import render_template, request

from dermacube.bedside.session import Session
from dermacube.bedside.station import Selection, Station
from dermacube.console.desk import casebook, desk, go, records
from dermacube.console.uploads import received
from dermacube.core.errors import InputError, ProbeError
from dermacube.files.table import number
from dermacube.pipeline import follow_up
from dermacube.records import filing
from dermacube.records.rows import today
from dermacube.records.rules import check_ready
from dermacube.report import pictures

pages = flask.Blueprint("live", __name__)

_SCENES = ("melanoma:0", "nevus:7", "melanoma:1", "nevus:3", "melanoma:2", "nevus:0")
_FAULTS = ("", "hair", "bubbles", "motion", "off-centre", "ambient-light", "too-bright", "dim-led")


@pages.get("/visits/<visit_id>")
def visit(visit_id: str) -> str:
    case = records().case(visit_id)
    return render_template(
        "visit.html",
        **case._asdict(),
        verdicts=[follow_up.verdict(casebook(), i) for i in records().images(case.visit)],
        scenes=_SCENES,
        scene=_SCENES[(case.lesion.number - 1) % len(_SCENES)],
        faults=_FAULTS,
    )


@pages.post("/visits/<visit_id>/photographs")
def add_photographs(visit_id: str) -> dict[str, str]:
    visit, mm_per_px = check_ready(records(), visit_id), number(request.form, "mm_per_px", " mm")
    with received("files") as folder:
        paths = sorted(filter(lambda path: path.is_file(), folder.rglob("*")))
        found = [(filing.examined(records(), path, mm_per_px), path) for path in paths]
        for image, path in found:
            filing.check_free(records(), image, visit, path.name)
        images = [filing.file_image(records(), image, path, visit) for image, path in found]
    if len(images) > 1:
        return go(".visit", visit_id=visit_id)
    return go("results.result", image_id=images[0].id)


@pages.post("/visits/<visit_id>/select")
def select(visit_id: str) -> dict[str, str]:
    if check_ready(records(), visit_id).day != today():
        raise InputError("This visit is not today's. Start today's from the lesion's page.")
    return {"ticket": _station().select(visit_id).ticket}


@pages.post("/visits/<visit_id>/prepare")
def prepare(visit_id: str) -> dict[str, str]:
    """While the probe is being placed, so that the result need not wait for it."""
    case = records().case(visit_id)
    casebook().prepare(case, follow_up.baselines(casebook(), case))
    return {}


@pages.post("/selection/<any(watch, capture, release):action>")
def selection(action: str) -> dict[str, object]:
    if not (held := _station().watched(request.form["ticket"])):
        return {"ended": "Another lesion has been selected."}
    held.capturing |= action == "capture"
    if action == "release":
        held.end("The lesion is no longer selected.")
    return _view(held)


@pages.post("/practice/<any(place, press):action>")
def practise(action: str) -> dict[str, str]:
    scene, fault = request.form["scene"], request.form["fault"]
    if scene not in _SCENES or fault not in _FAULTS:
        raise InputError("There is no such scene or fault.")

    def act(session: Session) -> None:
        if session.simulator and action == "press":
            session.simulator.press_button()
        elif session.simulator:
            session.simulator.show(scene, secrets.randbelow(10**6), [fault] * bool(fault))

    _station().order(act)
    return {}


@pages.post("/state")
def state() -> dict[str, object]:
    ((unassigned,),) = records().execute("SELECT count(*) FROM image WHERE visit_id IS NULL")
    found: dict[str, object] = {"unassigned": unassigned, "linked": False, "link": "No probe"}
    if not (station := desk().station):
        return found
    now = station.state
    if not (now.is_linked and now.standing):
        return found | {
            "link": "Not connected" if now.problem or now.standing else "Connecting",
            "problem": now.problem,
        }
    found |= {"linked": True, "link": f"Probe {now.standing.instrument.serial}"}
    if status := now.standing.status:
        found |= {"battery": f"{status.battery_v:.2f} V", "tip": f"{status.tip_c:.1f} °C"}
    if now.calibrated:
        days = (datetime.now(UTC) - datetime.fromisoformat(now.calibrated)).days
        found["calibrated"] = f"{days} day{'s' * (days > 1)} ago" if days > 0 else "today"
    return found | {"problem": now.problem}


def _station() -> Station:
    if not (station := desk().station):
        raise ProbeError("no-probe", "No probe is paired.")
    return station


def _view(held: Selection) -> dict[str, object]:
    if held.image_id:
        return {**go("results.result", image_id=held.image_id)}
    preview = held.preview is not None and pictures.address(held.preview)
    return {"ended": held.ended, "ready": held.listening, "preview": preview, "hints": held.hints}
