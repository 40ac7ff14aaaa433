"""Patients, their lesions, and the case form."""

from datetime import date

import flask
from flask import render_template, request
from msgspec.structs import replace

from dermacube.console import trends
from dermacube.console.desk import casebook, go, records, save_form
from dermacube.core.errors import InputError
from dermacube.pipeline import follow_up
from dermacube.records import erasure, histology, rules, store
from dermacube.records.rows import (
    OUTSIDE_USE,
    Image,
    Lesion,
    Patient,
    Reading,
    Study,
    Visit,
    fold,
    today,
)

pages = flask.Blueprint("patients", __name__)

_PATIENT = ("family_name", "given_name", "number", "born", "sex", "skin_type", "notes")
_ENROLMENT = ("study_id", "subject_code", "consented")
_LESION = ("site", "side", "description")


@pages.get("/")
def home() -> str:
    found, studies = records().search(""), records().select(Study)
    return render_template("home.html", found=found, blank=Patient(), studies=studies)


@pages.post("/search")
def search() -> dict[str, str]:
    """By POST, which keeps names out of the browser's history. With an image, to assign it."""
    found, image_id = records().search(request.form["text"]), request.form.get("image_id")
    lesions = {patient.id: records().lesions(patient) for patient in found if image_id}
    return {"html": render_template("found.html", found=found, lesions=lesions, image_id=image_id)}


@pages.get("/patients/<patient_id>")
def patient(patient_id: str) -> str:
    patient = records().get(Patient, patient_id)
    latest = [
        (lesion, follow_up.history(casebook(), lesion)[-1:])
        for lesion in records().lesions(patient)
    ]
    return render_template(
        "patient.html",
        patient=patient,
        lesions=[
            (lesion, follow_up.verdict(casebook(), last[0].image) if last else None)
            for lesion, last in latest
        ],
        blank=rules.new_lesion(records(), patient),
        studies=records().select(Study),
        image_id=request.args.get("image_id"),
    )


@pages.post("/patients")
@pages.post("/patients/<patient_id>")
def save_patient(patient_id: str = "") -> dict[str, str]:
    patient = records().get(Patient, patient_id) if patient_id else Patient()
    return go(".patient", patient_id=save_form(patient, *_PATIENT, *_ENROLMENT).id)


@pages.get("/patients/<patient_id>/trail")
def trail(patient_id: str) -> str:
    patient = records().get(Patient, patient_id)
    return render_template("trail.html", patient=patient, events=records().trail(patient_id))


@pages.post("/patients/<patient_id>/erase")
def erase(patient_id: str) -> dict[str, str]:
    if fold(request.form["name"].strip()) != fold(records().get(Patient, patient_id).name):
        raise InputError("That is not this patient's name. Nothing was erased.")
    erasure.erase(records(), patient_id)
    return go(".home")


@pages.post("/patients/<patient_id>/lesions")
def add_lesion(patient_id: str) -> dict[str, str]:
    with records().transaction():
        blank = rules.new_lesion(records(), records().get(Patient, patient_id))
        lesion = save_form(blank, *_LESION, "map_x", "map_y")
    return go(".case_form", lesion_id=lesion.id, image_id=request.args.get("image_id"))


@pages.get("/lesions/<lesion_id>")
def lesion(lesion_id: str) -> str:
    patient = records().get(Patient, (lesion := records().get(Lesion, lesion_id)).patient_id)
    history, readings = follow_up.history(casebook(), lesion), records().readings(lesion)
    visits = [
        (visit, [follow_up.verdict(casebook(), i) for i in records().images(visit)])
        for visit in records().visits(lesion)
    ]
    return render_template(
        "lesion.html",
        patient=patient,
        lesion=lesion,
        visits=visits[::-1],
        trends=trends.of(history),
        readings=readings,
        label=histology.label(readings, high_grade_positive=False),
    )


@pages.post("/lesions/<lesion_id>")
def save_lesion(lesion_id: str) -> dict[str, str]:
    save_form(records().get(Lesion, lesion_id), *_LESION, "map_x", "map_y")
    return go(".lesion", lesion_id=lesion_id)


@pages.post("/lesions/<lesion_id>/readings")
@pages.post("/lesions/<lesion_id>/readings/<reading_id>")
def save_reading(lesion_id: str, reading_id: str = "") -> dict[str, str]:
    reading = records().get(Reading, reading_id) if reading_id else Reading(lesion_id, "", "")
    if reading_id and "withdraw" in request.form:
        rules.withdraw(records(), reading)
    else:
        save_form(reading, "reader", "diagnosis", "breslow_mm")
    return go(".lesion", lesion_id=lesion_id)


@pages.get("/lesions/<lesion_id>/form")
def case_form(lesion_id: str) -> str:
    """That of `day`; or of the day of the image that is to be assigned; or of today."""
    patient = records().get(Patient, (lesion := records().get(Lesion, lesion_id)).patient_id)
    image = records().get(Image, image_id) if (image_id := request.args.get("image_id")) else None
    day = request.args.get("day", today(), date.fromisoformat)
    entry = casebook().entry(image) if image else None
    visit = rules.visit_on(records(), lesion, entry.day if entry else day)
    return render_template(
        "case_form.html",
        patient=patient,
        lesion=lesion,
        visit=visit,
        is_new=visit not in records().visits(lesion),
        has_pictures=bool(records().images(visit)),
        study=records().study_of(patient),
        entry=entry,
    )


@pages.post("/lesions/<lesion_id>/form")
def save_visit(lesion_id: str) -> dict[str, str]:
    visit_id, image_id = request.form.get("visit_id"), request.form.get("image_id")
    visit = records().get(Visit, visit_id) if visit_id else Visit(lesion_id)
    moved = request.form.get("day", str(visit.day)) != str(visit.day)
    if moved and records().images(visit) and "redate" not in request.form:
        visit = Visit(lesion_id)  # another day's; these pictures keep theirs
    open_fields = () if visit.locked else ("day", "clinician_dx", "biopsy_reason")
    with records().transaction():
        visit = replace(visit, operator=visit.operator or store.operator.get())
        visit = save_form(visit, *open_fields, *OUTSIDE_USE, "immersion", "notes")
        if image_id:
            records().put(replace(records().get(Image, image_id), visit_id=visit.id))
            return go("results.result", image_id=image_id)
    return go("live.visit", visit_id=visit.id)
