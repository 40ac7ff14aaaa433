"""`dermacube evaluate`: a model folder against a study's labels, through the whole pipeline."""

import logging
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from dermacube.core.assessment import Assessment
from dermacube.core.diagnoses import MELANOMA
from dermacube.core.errors import InputError
from dermacube.core.result import Thresholds
from dermacube.files.outputs import Kind
from dermacube.inference.models import LEARNT, SHIPPED, Models
from dermacube.pipeline.batch import assess_files
from dermacube.study import figures
from dermacube.study.dataset import Case
from dermacube.study.figures import Bin, Figures, Outcome
from dermacube.study.metrics import jaccard
from dermacube.study.splits import kin

log = logging.getLogger(__name__)

FILE = Kind(".json", '"generator": "dermacube evaluate"')
_AGES, _DIAMETERS = ("0 to 39", "40 to 59", "60 and over"), ("6 mm or less", "over 6 mm")


class Group(Struct, frozen=True):
    """Lesions that were only watched are easy to tell, and flatter any model."""

    all: Figures
    biopsied: Figures | None


class Set(Group, frozen=True):
    roc: list[tuple[float, float]]
    roc_biopsied: list[tuple[float, float]]
    calibration: list[Bin]
    confusion: dict[str, dict[str, int]]
    by: dict[str, dict[str, Group]]


class Evaluation(Struct, frozen=True, tag_field="generator", tag="dermacube evaluate"):
    format: int
    model_id: str
    thresholds: Thresholds
    simulated: bool  # in any part
    left_out_as_learnt: int
    tuned_on: int  # pictures among these that helped to set the scaling and the thresholds
    sets: dict[str, Set]  # `all`; then, if there are several, each split of each collection
    outcomes: list[Outcome]


_Row = tuple[Case, Outcome]
_AXES: dict[str, Callable[[Case], str]] = {
    "clinic": lambda case: case.clinic,
    "site": lambda case: case.site,
    "age": lambda case: "" if case.age is None else _AGES[bisect((40, 60), case.age)],
    "sex": lambda case: case.sex,
    "skin type": lambda case: case.skin_type,
    "diameter": lambda case: _DIAMETERS[case.diameter_mm > 6] if case.diameter_mm else "",
}


def evaluate(
    cases: Sequence[Case], models: Path | None = None, splits: Sequence[str] = ()
) -> Evaluation:
    """Pictures that the model learnt from are left out, with all of the same patient or lesion."""
    loaded, families = Models.load(models), kin(cases).tolist()
    if not (record := (models or SHIPPED) / LEARNT).is_file():
        raise InputError(f"{record} is missing, so what the model learnt from is not known.")
    learnt = set(record.read_text().split())
    seen = {f for f, case in zip(families, cases, strict=True) if case.marks() & learnt}
    chosen = [
        (c, f) for f, c in zip(families, cases, strict=True) if c.split in splits or not splits
    ]
    if not chosen:
        raise InputError(f"The table has no row whose split is {' or '.join(splits)}.")
    if not (unseen := [(case, family) for case, family in chosen if family not in seen]):
        raise InputError("There is nothing to measure on: no lesion here is new to the model.")

    def finish(index: int, assessment: Assessment) -> _Row:
        if index % 500 == 0:
            log.info("Assessing %d of %d", index + 1, len(unseen))
        return unseen[index][0], _outcome(*unseen[index], assessment)

    rows = list(assess_files([case.path for case, _ in unseen], finish, models))
    parts = _divide(rows, lambda case: f"{case.split} {case.collection}".strip())
    sets = {"all": rows} | ({n or "other": p for n, p in parts.items()} if len(parts) > 1 else {})
    return Evaluation(
        format=1,
        model_id=loaded.id,
        thresholds=loaded.manifest.thresholds,
        simulated=any(outcome.simulated for _, outcome in rows),
        left_out_as_learnt=len(chosen) - len(unseen),
        tuned_on=sum(f"val:{case.digest()}" in learnt for case, _ in rows),
        sets={name: _set(members) for name, members in sets.items()},
        outcomes=[outcome for _, outcome in rows],
    )


def _outcome(case: Case, family: int, assessment: Assessment) -> Outcome:
    result, images, scores = assessment.result, assessment.images, assessment.result.diagnoses
    overlap = None
    try:
        if images and (truth := case.mask(images.lesion.shape)) is not None:
            overlap = round(jaccard(images.lesion, truth), 4)
    except InputError as error:
        log.warning("No Jaccard for this one: %r", str(error))
    return Outcome(
        input=result.input,
        diagnosis=case.diagnosis,
        lesion=case.lesion,
        family=family,
        recommendation=result.recommendation,
        melanoma_score=result.melanoma_score,
        likeliest=max(scores, key=scores.__getitem__) if scores else None,
        jaccard=overlap,
        reasons=result.reasons,
        simulated=result.simulated,
    )


def _set(rows: Sequence[_Row]) -> Set:
    divided = {axis: _divide(rows, label) for axis, label in _AXES.items()}
    # Only melanomas are in situ or invasive, so each kind is set against all that is not melanoma.
    others = [row for row in rows if row[0].diagnosis != MELANOMA]
    kinds = _divide([row for row in rows if row[0].diagnosis == MELANOMA], lambda c: c.invasion)
    divided["invasion"] = {kind: [*melanomas, *others] for kind, melanomas in kinds.items()}
    whole, outcomes = _group(rows), [outcome for _, outcome in rows]
    return Set(
        whole.all,
        whole.biopsied,
        roc=figures.roc(outcomes),
        roc_biopsied=figures.roc([outcome for case, outcome in rows if case.biopsied]),
        calibration=figures.calibration(outcomes),
        confusion=figures.confusion(outcomes),
        by={
            axis: {name or "not known": _group(members) for name, members in groups.items()}
            for axis, groups in divided.items()
            if any(groups)
        },
    )


def _group(rows: Sequence[_Row]) -> Group:
    biopsied = [outcome for case, outcome in rows if case.biopsied]
    every = figures.figures([outcome for _, outcome in rows])
    return Group(every, figures.figures(biopsied) if biopsied else None)


def _divide(rows: Iterable[_Row], label: Callable[[Case], str]) -> dict[str, list[_Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[label(row[0])].append(row)
    return {name: groups[name] for name in sorted(groups, key=lambda name: (not name, name))}
