"""The records' images with their results: analysed once, and shown only as the case allows."""

import shutil
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, lru_cache
from pathlib import Path

import cv2
import msgspec
import numpy as np

from dermacube.core.assessment import Assessment
from dermacube.core.comparison import Comparison
from dermacube.core.errors import InputError
from dermacube.core.result import Finding, Result, unassessed
from dermacube.files import outputs
from dermacube.imaging.masks import boundary
from dermacube.inference.models import SHIPPED, Models
from dermacube.pipeline.assessment import assess_file
from dermacube.pipeline.batch import load_opinions
from dermacube.pipeline.comparison import compare
from dermacube.records import erasure, filing
from dermacube.records.backup import MODELS
from dermacube.records.rows import Analysis, Case, Image, Study, local, now
from dermacube.records.store import Records
from dermacube.report import pictures

_WITHHELD = Finding("withheld", "The picture is good. This study withholds its results.")
_UNASSIGNED = Finding("unassigned", "Assign this picture to its lesion to see the result.")
_KEPT_IN_MEMORY = 5  # of some 80 MB each


@dataclass(frozen=True)
class Entry:
    """An image and its result, as anyone may be shown it."""

    image: Image
    case: Case | None
    analysis: Analysis
    result: Result

    @property
    def day(self) -> date:
        return self.case.visit.day if self.case else local(self.image.made).date()


class Casebook:
    """May be shared between threads."""

    def __init__(self, records: Records, models: Path | None = None) -> None:
        self.records, self.model_folder = records, models or SHIPPED
        self._lock, self._models = threading.Lock(), cache(Models.load)
        self._assessed = lru_cache(_KEPT_IN_MEMORY)(self._assess_anew)

    def entry(self, image: Image) -> Entry:
        """Its latest result; in a blinded study, its latest by the study's model."""
        case = self.records.case(image.visit_id) if image.visit_id else None
        frozen = case and case.study and case.study.model_id
        clauses = "WHERE image_id = ? AND model_id = coalesce(?, model_id) ORDER BY rowid DESC"
        analysis = self.records.first(Analysis, clauses, image.id, frozen) or self.analyse(image)
        return Entry(image, case, analysis, shown(analysis, case))

    def analyse(self, image: Image) -> Analysis:
        """Add a result. A file that cannot be read just now leaves none behind."""
        assessment, folder = self._assess(image)
        edge = boundary(assessment.images.lesion) if assessment.images else None
        points = [] if edge is None else cv2.approxPolyDP(edge, 0.01, closed=True)[:, 0].tolist()
        result, outline = (msgspec.json.encode(v).decode() for v in (assessment.result, points))
        small = pictures.thumbnail(assessment.images) if assessment.images else ""
        analysis = Analysis(image.id, now(), self._models(folder).id, result, outline, small)
        return analysis if analysis.is_error else self.records.put(analysis)

    def assessment(self, entry: Entry) -> Assessment:
        """With its pictures, and the outline that the result was drawn from."""
        assessment, _ = self._assess(entry.image)
        if not (images := assessment.images):
            return assessment if entry.result.recommendation else Assessment(entry.result)
        lesion = np.zeros(images.lesion.shape, np.uint8)
        if points := msgspec.json.decode(entry.analysis.outline):
            cv2.fillPoly(lesion, [np.array(points, np.int32)], (1,))
        return Assessment(
            entry.result, replace(images, lesion=lesion.view(bool)), capture=assessment.capture
        )

    def opinions(self, entry: Entry) -> Assessment:
        """Made anew by the model in use, and only where the result may be shown."""
        assessment, folder = self._assess(entry.image)
        return (
            load_opinions(folder)(assessment)
            if entry.result.recommendation
            else Assessment(entry.result)
        )

    def comparison(self, before: Entry, after: Entry) -> Comparison:
        ids = before.analysis.id, after.analysis.id
        statement = "SELECT comparison FROM comparison WHERE before_id = ? AND after_id = ?"
        for (text,) in self.records.execute(statement, *ids):
            return msgspec.json.decode(text, type=Comparison)
        pair = self.assessment(before), self.assessment(after)
        found = compare(*pair).comparison
        if all(assessment.images for assessment in pair):
            text = msgspec.json.encode(found).decode()
            self.records.execute("REPLACE INTO comparison VALUES (?, ?, ?)", *ids, text)
        return found

    def prepare(self, case: Case, baselines: Sequence[Entry]) -> None:
        """Do beforehand what this visit's next result will need."""
        self._models(self._folder(case.study))
        for entry in baselines:
            self.assessment(entry)

    def blinded(self, study: Study) -> Study:
        """With a copy of the model in use, which no upgrade touches."""
        model_id = self._models(self.model_folder).id
        if not (copy := self.records.folder / MODELS / model_id).exists():
            with outputs.new_folder(copy) as folder:
                for file in filter(Path.is_file, self.model_folder.iterdir()):
                    shutil.copyfile(file, folder / file.name)
        return msgspec.structs.replace(study, blinded=True, model_id=model_id)

    def _folder(self, study: Study | None) -> Path:
        frozen = study and study.model_id
        return self.records.folder / MODELS / frozen if frozen else self.model_folder

    def _assess(self, image: Image) -> tuple[Assessment, Path]:
        folder = self._folder(self.records.case(image.visit_id).study if image.visit_id else None)
        with self._lock:
            try:
                return self._assessed(image.file, image.mm_per_px, folder), folder
            except InputError as error:
                self._models(folder)  # if it is the model that cannot be read, say that
                finding = Finding("unreadable", f"{error} Restore it from a backup.")
                return Assessment(unassessed(image.file, "error", finding)), folder

    def _assess_anew(self, file: str, mm_per_px: float | None, folder: Path) -> Assessment:
        assessment = assess_file(self.records.captures / file, self._models(folder), mm_per_px)
        if assessment.result.status == "error":  # not to be remembered
            raise InputError(assessment.result.reasons[0].message)
        return replace(assessment, result=msgspec.structs.replace(assessment.result, input=file))


def shown(analysis: Analysis, case: Case | None) -> Result:
    """The one way to a stored result. A bad picture is always told, so that it is taken again."""
    result = msgspec.json.decode(analysis.result, type=Result)
    reasons = list(result.reasons)
    if case and (kinds := case.visit.outside_use):
        what = f"This lesion is {' and '.join(kinds)}, which is outside the instrument's use."
        reasons.insert(0, Finding("outside-use", f"{what} Judge it clinically."))
    elif not reasons and not case:
        reasons.append(_UNASSIGNED)
    elif not reasons and case and case.study and case.study.withholds:
        reasons.append(_WITHHELD)
    if len(reasons) == len(result.reasons):
        return result
    checks = tuple(c for c in result.checks if c.finding or c.name != "Diameter")
    kept = ("simulated", "capture_id", "calibration_id", "model_id")
    bare = unassessed(result.input, "rejected", *reasons)
    return msgspec.structs.replace(
        bare, checks=checks, **{name: getattr(result, name) for name in kept}
    )


@contextmanager
def open_casebook(models: Path | None = None, *, practice: bool = False) -> Iterator[Casebook]:
    """Whatever a kill left half done is first finished."""
    with closing(Records(practice=practice)) as records:
        erasure.finish(records)
        filing.adopt_strays(records)
        yield Casebook(records, models)
