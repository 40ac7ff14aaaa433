"""A result among the lesion's others: what must be read above its recommendation."""

from collections.abc import Sequence
from dataclasses import dataclass

from dermacube.core.comparison import Comparison
from dermacube.pipeline.casebook import Casebook, Entry
from dermacube.records import histology
from dermacube.records.rows import Case, Image, Lesion, Visit

_GRAVITY = (None, "consider_follow_up", "consider_biopsy")


@dataclass(frozen=True)
class Verdict:
    entry: Entry
    cautions: Sequence[str] = ()
    comparisons: Sequence[tuple[Entry, Comparison]] = ()

    @property
    def changed(self) -> bool | None:
        answers = {comparison.changed for _, comparison in self.comparisons}
        return True if True in answers else False if answers == {False} else None


def verdict(book: Casebook, image: Image) -> Verdict:
    if not ((entry := book.entry(image)).case and entry.result.recommendation):
        return Verdict(entry)
    earlier, others = baselines(book, entry.case), _scored(book, entry.case.visit)
    comparisons = [(before, book.comparison(before, entry)) for before in earlier]
    cautions = [_words(before, c) for before, c in comparisons if c.changed is not False]
    if not any(comparison.changed for _, comparison in comparisons):  # a retake must hide nothing
        theirs = (
            (before, book.comparison(before, other)) for before in earlier for other in others
        )
        cautions += [
            f"{_words(*pair)} That is in another picture." for pair in theirs if pair[1].changed
        ][:1]
    if max(map(_gravity, others), default=0) > _gravity(entry):
        cautions.append("Another picture from this visit gave “Consider biopsy”.")
    label = histology.label(book.records.readings(entry.case.lesion), high_grade_positive=False)
    if label and label.consensus in histology.CANCERS:
        cautions.append(f"Histopathology: {histology.DIAGNOSES[label.consensus].lower()}.")
    return Verdict(entry, cautions, comparisons)


def history(book: Casebook, lesion: Lesion) -> list[Entry]:
    """For each visit with pictures, oldest first: the latest of those with the gravest answer."""
    return [
        max(map(book.entry, reversed(images)), key=_gravity)
        for visit in book.records.visits(lesion)
        if (images := book.records.images(visit))
    ]


def baselines(book: Casebook, case: Case) -> list[Entry]:
    """The last visit before, and the first: slow growth shows only against that."""
    earlier = [e for e in history(book, case.lesion) if e.day < case.visit.day and _gravity(e)]
    return earlier[-1:] + earlier[:-1][:1]


def _scored(book: Casebook, visit: Visit) -> list[Entry]:
    return list(filter(_gravity, map(book.entry, book.records.images(visit))))


def _gravity(entry: Entry) -> int:
    return _GRAVITY.index(entry.result.recommendation)


def _words(before: Entry, comparison: Comparison) -> str:
    if not comparison.changed:
        return f"Not compared with {before.day}. {comparison.reasons[0].message}"
    flagged = ", ".join(str(shift) for shift in comparison.shifts if shift.flagged)
    return f"Changed: {flagged} since {before.day}."
