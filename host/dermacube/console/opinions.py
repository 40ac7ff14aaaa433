"""One picture's second opinions, its sound, and the clinician's own checklists."""

import io

import flask
from flask import Response, render_template, request
from msgspec.structs import replace

from dermacube.console.desk import casebook, records
from dermacube.core.assessment import Assessment
from dermacube.core.errors import NotFoundError
from dermacube.core.result import Result
from dermacube.pipeline import follow_up
from dermacube.records import checklists
from dermacube.records.rows import Image

pages = flask.Blueprint("opinions", __name__)


@pages.get("/images/<image_id>/opinions")
def opinions(image_id: str) -> str:
    entry = casebook().entry(image := records().get(Image, image_id))
    assessment, answers = casebook().opinions(entry), checklists.answers(records(), image)
    result = assessment.result
    return render_template(
        "opinions.html",
        **entry.case._asdict() if entry.case else {},
        image=image,
        verdict=follow_up.verdict(casebook(), image),
        assessment=assessment,
        result=result,
        checklists=checklists.CHECKLISTS,
        answers=answers,
        verdicts=_verdicts(image, result),
    )


@pages.get("/images/<image_id>/sound.wav")
def sound(image_id: str) -> Response:
    if not (wav := _assessment(records().get(Image, image_id)).sound):
        raise NotFoundError("This picture has no sound.")
    return flask.send_file(io.BytesIO(wav), "audio/wav")


@pages.post("/images/<image_id>/opinions/<checklist>")
def score(image_id: str, checklist: str) -> dict[str, str]:
    checklists.save(records(), image := records().get(Image, image_id), checklist, request.form)
    return {"done": f"Saved. {_verdicts(image, _assessment(image).result)[checklist]}"}


def _assessment(image: Image) -> Assessment:
    return casebook().opinions(casebook().entry(image))


def _verdicts(image: Image, result: Result) -> dict[str, str]:
    answers = checklists.answers(records(), image)
    found = {
        name: checklist.verdict(answers[name]) if name in answers else "Not scored"
        for name, checklist in checklists.CHECKLISTS.items()
    }
    corrections = answers.get(checklists.ABCD, {})
    abcd = result.abcd and replace(result.abcd, **corrections)
    total = (
        f"TDS {abcd.tds:.1f}: {abcd.verdict}{', as corrected' * bool(corrections)}" if abcd else ""
    )
    return found | {checklists.ABCD: total}
