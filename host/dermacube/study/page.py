"""An evaluation as one self-contained HTML page, and as lines for the terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from dermacube.core.diagnoses import DIAGNOSES, MELANOMA
from dermacube.core.errors import InputError
from dermacube.core.result import OPINIONS
from dermacube.imaging import masks
from dermacube.jobs import spread
from dermacube.pipeline.batch import Assessor
from dermacube.report import pictures
from dermacube.report.page import templates
from dermacube.report.text import printable
from dermacube.report.wording import READERS
from dermacube.study.contest import Contest
from dermacube.study.dataset import Case
from dermacube.study.evaluate import Evaluation
from dermacube.study.figures import Outcome
from dermacube.study.labels import CANCERS, UNKNOWN
from dermacube.study.metrics import RESAMPLES

if TYPE_CHECKING:  # these import the learners
    from dermacube.methods.stored import Card
    from dermacube.study.validation import Validation

SOURCE = "evaluation"
_WORST, _MOST_SHOWN, _THUMBNAIL_PX = 12, 60, 260
_MOST_NAMED = 20
_FOUND_COLOUR, _TRUE_COLOUR = (0, 107, 107), (255, 225, 0)


def page(evaluation: Evaluation, cases: Sequence[Case], models: Path | None = None) -> str:
    rejected = [o for o in evaluation.outcomes if o.reasons]
    galleries = _worst(evaluation.outcomes) | {"Rejected": rejected}
    by_input = {str(case.path): case for case in cases}
    shown = list({by_input[o.input] for some in galleries.values() for o in some[:_MOST_SHOWN]})

    return (
        templates()
        .get_template("evaluation.html")
        .render(
            evaluation=evaluation,
            source=SOURCE,
            galleries=galleries,
            thumbnails=dict(spread(partial(_thumbnail, Assessor(models)), shown)),
            file_names={name: case.path.name for name, case in by_input.items()},
            reasons=Counter(reason.code for o in rejected for reason in o.reasons),
            names=DIAGNOSES,
            resamples=RESAMPLES,
        )
    )


def summary(evaluation: Evaluation) -> list[str]:
    lines = []
    for name, found in evaluation.sets.items():
        every, biopsied = found.all, found.biopsied
        counts = f"{every.pictures} pictures of {every.lesions} lesions, {every.rejected} rejected"
        lines.append(printable(f"{name}: {counts}{' [SIMULATED]' * evaluation.simulated}"))
        for label, e, form in (
            ("Melanoma AUC", every.auc, ".3f"),
            ("  biopsied alone", biopsied and biopsied.auc, ".3f"),
            ("Specificity", every.specificity, ".1%"),
            ("Balanced accuracy", every.balanced_accuracy, ".3f"),
            ("Jaccard", every.jaccard, ".3f"),
        ):
            if e:
                lines.append(f"  {label:22}{e.value:{form}} ({e.low:{form}} to {e.high:{form}})")
        for label, f in (
            ("Melanomas", every.melanomas_found),
            ("Carcinomas", every.carcinomas_found),
        ):
            if f:
                bound = f"at least {int(f.lower_bound * 1000) / 10}%"
                lines.append(f"  {label + ' found':22}{f.lesions} of {f.of} lesions ({bound})")
    lines += _contest_lines({n: c for n, c in evaluation.contests.items() if c.pairs})
    lines.append("A rejected picture counts as wrong, but has no score for the AUC.")
    if evaluation.tuned_on:
        lines.append(
            f"{evaluation.tuned_on} of these pictures helped to set the model's thresholds."
        )
    if learnt := evaluation.left_out_as_learnt:
        lines.append(f"Left out, as the model learnt from them or their patients: {learnt}")
    return lines


def validation_page(validation: "Validation") -> str:
    return templates().get_template("validation.html").render(validation=validation, source=SOURCE)


def validation_lines(validation: "Validation") -> list[str]:
    rejected = f"Rejected, and counted as wrong: {validation.rejected}"
    return [*_contest_lines(validation.contests), rejected + " [SIMULATED]" * validation.simulated]


def card_lines(card: "Card") -> list[str]:
    """What a method has learnt: with its features, where they are few."""
    lines = [
        f"{OPINIONS[card.method]}, in {len(card.bands_nm)} bands: positive from {card.threshold}"
    ]
    if not card.threshold:
        lines.append("  No melanoma was held out to set a threshold, so every lesion is positive.")
    if len(card.features) <= _MOST_NAMED:
        return lines + [f"  {name}" for name in card.features]
    return [*lines, f"  {len(card.features)} features"]


def _contest_lines(contests: Mapping[str, Contest]) -> list[str]:
    lines = []
    for name, contest in contests.items():
        lines.append(printable(f"{name}: AUC, sensitivity and specificity of each reader"))
        for reader, r in contest.readers.items():
            auc = f"{r.auc.value:.3f} ({r.auc.low:.3f} to {r.auc.high:.3f})" if r.auc else ""
            shares = (f"{e.value:8.1%}" if e else " " * 8 for e in (r.sensitivity, r.specificity))
            lines.append(f"  {READERS[reader]:22}{auc:22}{''.join(shares)}")
    return lines


def _worst(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    scored = sorted((o for o in outcomes if not o.reasons), key=lambda o: o.melanoma_score or 0)
    missed = [o for o in scored if o.recommendation == "consider_follow_up"]
    benign = [o for o in scored if o.diagnosis not in (*CANCERS, UNKNOWN)]
    outlined = sorted((o for o in outcomes if o.jaccard is not None), key=lambda o: o.jaccard or 0)
    return {
        "Melanomas given follow-up": [o for o in missed if o.diagnosis == MELANOMA],
        "Other cancers given follow-up": [o for o in missed if o.diagnosis in CANCERS[1:]],
        "Benign lesions with the highest scores": benign[: -_WORST - 1 : -1],
        "The worst outlines": outlined[:_WORST],
    }


def _thumbnail(assessor: Assessor, case: Case) -> tuple[str, str]:
    if not (images := assessor(case.path).images):
        return str(case.path), ""
    picture = pictures.in_colour(images.cube)
    scale = _THUMBNAIL_PX / max(picture.shape)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    outlines = [(images.lesion, _FOUND_COLOUR)]
    with suppress(InputError):  # already reported
        if (truth := case.mask(picture.shape)) is not None:
            outlines.insert(0, (truth, _TRUE_COLOUR))
    for mask, colour in outlines:
        if (edge := masks.boundary(mask)) is not None:
            cv2.polylines(small, [(edge * scale).astype(np.int32)], True, colour, 1, cv2.LINE_AA)
    return str(case.path), pictures.address(small)
