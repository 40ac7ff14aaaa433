"""One result as one self-contained HTML page."""

import math
from functools import cache
from pathlib import PurePath

import jinja2

from dermacube.analysis.recommendation import carcinoma_score
from dermacube.core.assessment import Assessment
from dermacube.core.diagnoses import DIAGNOSES
from dermacube.files.outputs import source_id
from dermacube.report import pictures, wording
from dermacube.report.products import REPORT

_LOWEST_SCORE = 1e-4


def page(assessment: Assessment) -> str:
    result, images = assessment.result, assessment.images
    codes, rendering, bands = {reason.code for reason in result.reasons}, None, {}
    if images:
        rendering = pictures.rendering(
            images, mark_hair="hair" in codes, mark_bubbles="bubbles" in codes
        )
        bands = {} if images.cube.is_photograph else pictures.bands(images)
    return (
        templates()
        .get_template("report.html")
        .render(
            result=result,
            name=PurePath(result.input).name,
            source=source_id(result.input),
            capture=assessment.capture,
            rendering=rendering,
            bands=bands,
            photograph=bool(images and images.cube.is_photograph),
            carcinoma_score=result.diagnoses and carcinoma_score(result.diagnoses),
            names=DIAGNOSES,
        )
    )


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("dermacube.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["mark"] = REPORT.mark
    environment.filters |= {"percent": wording.percent, "along_scale": _along_scale}
    environment.filters |= {"reading": wording.reading, "zip": zip}
    return environment


def _along_scale(score: float) -> str:
    """Where a score lies on a logarithmic scale; the thresholds are near its low end."""
    return f"{1 - math.log(max(score, _LOWEST_SCORE)) / math.log(_LOWEST_SCORE):.1%}"
