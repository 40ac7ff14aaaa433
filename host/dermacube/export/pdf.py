"""One result as a page of PDF. The layout is in report.typ, which takes all text as data."""

import json
import shutil
import tempfile
from pathlib import Path

import typst

from dermacube.analysis.recommendation import scores
from dermacube.core.diagnoses import DIAGNOSES
from dermacube.core.result import Result
from dermacube.export.sheet import Sheet
from dermacube.records.rows import Case
from dermacube.report import pictures, wording

_LAYOUT = Path(__file__).with_name("report.typ")


def pdf(sheet: Sheet) -> dict[str, bytes]:
    result, images = sheet.assessment.result, sheet.assessment.images
    page = {
        "title": sheet.case.patient.name if sheet.case else sheet.name,
        "case": _case(sheet.case) if sheet.case else [],
        "simulated": result.simulated,
        "cautions": list(sheet.cautions),
        "recommendation": result.recommendation,
        "headline": result.headline,
        "remarks": wording.remarks(result),
        "scores": _scores(result),
        "sizes": wording.sizes(result),
        "bands": _bands(result),
        "footer": [wording.DISCLAIMER, wording.provenance(sheet.assessment)],
    }
    files = {}
    if images:
        view = pictures.rendering(images, result)
        page["view"] = {
            "width": view.width,
            "height": view.height,
            "outline": view.points,
            "bar_mm": view.bar_mm,
            "bar_px": view.bar_px,
        }
        files["view.jpg"] = pictures.jpeg(view.picture)
        close_ups = {} if images.cube.is_photograph else pictures.bands(images)
        files |= {f"{nm}.jpg": pictures.jpeg(band) for nm, band in close_ups.items()}
        page["close_ups"] = list(close_ups)
    with tempfile.TemporaryDirectory() as folder:  # the pictures alone go there, and no name
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        layout = shutil.copy(_LAYOUT, folder)
        return {".pdf": typst.compile(layout, sys_inputs={"page": json.dumps(page)})}


def _case(case: Case) -> list[str]:
    patient, lesion, visit, _ = case
    parts = {
        "Record": patient.number,
        "Born": patient.born,
        "Subject": patient.subject_code,
        "Visit": visit.day,
        "Operator": visit.operator,
        "Immersion": visit.immersion,
    }
    return [lesion.title, " · ".join(f"{name} {value}" for name, value in parts.items() if value)]


def _scores(result: Result) -> list[tuple[str, str]]:
    percent, likeliest = wording.percent, sorted((result.diagnoses or {}).items(), key=_falling)
    return [
        (f"{name} score", f"{percent(score)} (biopsy from {percent(threshold)})")
        for name, score, threshold in scores(result)
    ] + [(DIAGNOSES[code], percent(score)) for code, score in likeliest]


def _falling(item: tuple[str, float]) -> float:
    return -item[1]


def _bands(result: Result) -> list[list[str]]:
    if not (measured := result.measurements):
        return []
    rows = {
        "Lesion": measured.reflectance,
        "Skin": measured.skin_reflectance,
        "Variegation": measured.variegation,
        "Asymmetry": measured.asymmetry,
    }
    return [["nm", *map(str, measured.reflectance)]] + [
        [name, *(f"{value:.2f}" for value in row.values())] for name, row in rows.items() if row
    ]
