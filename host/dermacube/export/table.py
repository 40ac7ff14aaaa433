"""The records as one table, a row for each picture. It names patients."""

from collections.abc import Sequence

from dermacube.pipeline import follow_up
from dermacube.pipeline.casebook import Casebook
from dermacube.records import histology
from dermacube.records.rows import Image
from dermacube.report import text


def results(casebook: Casebook, images: Sequence[Image]) -> bytes:
    rows, records = [_row(casebook, image) for image in images], casebook.records
    with records.transaction():
        for patient_id in set(map(records.owner, images)):
            records.note("results exported as csv", "", patient_id)
    return text.table(rows)


def _row(casebook: Casebook, image: Image) -> dict[str, object]:
    entry = casebook.entry(image)
    assert entry.case
    patient, lesion, visit, study = entry.case
    verdict = follow_up.verdict(casebook, entry.image)
    label = histology.label(casebook.records.readings(lesion), high_grade_positive=False)
    return {
        "patient": patient.number,
        **{name: getattr(patient, name) for name in ("family_name", "given_name", "born", "sex")},
        "skin_type": patient.skin_type,
        "study": study and study.name,
        "subject": patient.subject_code,
        "lesion": lesion.number,
        **{name: getattr(lesion, name) for name in ("site", "side", "description")},
        "date": visit.day,
        **{
            n: getattr(visit, n) for n in ("operator", "immersion", "clinician_dx", "biopsy_reason")
        },
        "notes": visit.notes,
        "changed": verdict.changed,
        "cautions": " ".join(verdict.cautions),
        **text.as_row(entry.result),
        "model_id": entry.result.model_id,
        "calibration_id": entry.result.calibration_id,
        "histopathology": label and label.consensus,
        "breslow_mm": label and label.breslow_mm,
    }
