"""A method learning from some lesions and scoring others: once, or over many resamples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from dermacube.core.arrays import Floats, Mask
from dermacube.core.errors import InputError
from dermacube.jobs import digest, spread
from dermacube.methods.interface import Committee, Examples, Method
from dermacube.methods.selection import repeatable

LEAST_OF_EACH = 5
BOOTSTRAPS = 50
_ONE_IN = 7  # of those that a fold may learn from, are kept back for its threshold
_AT_ONCE = 64

Indices = NDArray[np.intp]
_Round = tuple[Indices, Indices]  # the examples to learn from, and those to score


@dataclass(frozen=True, eq=False)
class Learnt:
    method: Method
    committee: Committee
    columns: list[int]  # of the committee's features, in a description
    threshold: float = 0.0

    def encoded(self, descriptions: Floats) -> Floats:
        if self.columns:
            return descriptions[:, self.columns]
        return np.stack([self.method.encode(row, self.committee.codebook) for row in descriptions])

    def scores(self, descriptions: Floats) -> Floats:
        parts = (descriptions[n : n + _AT_ONCE] for n in range(0, len(descriptions), _AT_ONCE))
        return np.concatenate([[], *(self.committee(self.encoded(part)) for part in parts)])


def learn(method: Method, taught: Examples, held_out: Examples) -> Learnt:
    """Features that do not repeat are screened out first. `held_out` sets the threshold."""
    found = [len(set(taught.lesions[kind])) for kind in (taught.melanoma, ~taught.melanoma)]
    if min(found) < LEAST_OF_EACH:
        raise InputError(
            f"A method needs {LEAST_OF_EACH} melanomas and {LEAST_OF_EACH} other lesions to learn "
            f"from, besides those held out. It would have {found[0]} and {found[1]}."
        )
    place = {name: column for column, name in enumerate(taught.names)}
    if place:
        taught = taught.columns(repeatable(taught.x, taught.lesions))
    committee = method.learn(taught)
    learnt = Learnt(method, committee, [place[name] for name in committee.features])
    threshold = method.threshold(learnt.scores(held_out.x), held_out.melanoma)
    return Learnt(method, committee, learnt.columns, threshold)


def resample(method: Method, examples: Examples, families: Indices, scheme: int | str) -> Floats:
    """Each example's mean score, and how often it was positive, by models that never saw its kin.

    `scheme` is a number of folds, "loo" or "bootstrap".
    """
    name = digest(examples.x.tobytes()), digest((method, examples.diagnoses.tolist()))
    rounds, sums = list(_rounds(families, examples.melanoma, scheme)), np.zeros((3, len(families)))
    work = partial(_round, method, examples, families)
    found = spread(work, rounds, list[list[float]], lambda r: (name, *map(list, r)))
    for (_, asked), (scores, calls) in zip(rounds, found, strict=True):
        sums[:, asked] += [scores, calls, [1.0] * len(scores)]
    return np.asarray(sums[:2] / np.where(sums[2] > 0, sums[2], np.nan))


def _round(
    method: Method, examples: Examples, families: Indices, sides: _Round
) -> list[list[float]]:
    taught, asked = sides
    kept_back = _hands(families[taught], examples.melanoma[taught], _ONE_IN) == 0
    learnt = learn(method, *(examples.rows(taught[side]) for side in (~kept_back, kept_back)))
    scores = learnt.scores(examples.x[asked])
    return [scores.tolist(), (1.0 * (scores >= learnt.threshold)).tolist()]


def _rounds(families: Indices, melanoma: Mask, scheme: int | str) -> Iterator[_Round]:
    """Each has the same mix to learn from. Otherwise a model would lean away from the diagnosis
    that it is asked about, and the pooled AUC of noise would be well under a half.
    """
    (names, family), rng = np.unique(families, return_inverse=True), np.random.default_rng(0)
    sick = np.bincount(family, melanoma) > 0
    kinds = np.flatnonzero(~sick), np.flatnonzero(sick)
    if scheme == "bootstrap":
        draws = [[rng.choice(kind, len(kind)) for kind in kinds] for _ in range(20 * BOOTSTRAPS)]
        draws.sort(key=lambda draw: min(len(set(kind)) for kind in draw) <= LEAST_OF_EACH)
        for draw in draws[:BOOTSTRAPS]:
            times = np.bincount(np.concatenate(draw), minlength=len(names))[family]
            yield np.repeat(np.arange(len(family)), times), np.flatnonzero(times == 0)
    elif scheme == "loo":
        for left_out in range(len(names)):
            spared = rng.permutation(kinds[int(not sick[left_out])])[:1]
            yield (
                np.flatnonzero(~np.isin(family, [left_out, *spared])),
                np.flatnonzero(family == left_out),
            )
    else:
        hands = _hands(families, melanoma, int(scheme))
        yield from (
            (np.flatnonzero(hands != h), np.flatnonzero(hands == h)) for h in np.unique(hands)
        )


def _hands(families: Indices, melanoma: Mask, count: int) -> Indices:
    """Kin together, and each hand with its share of the melanomas."""
    names, family = np.unique(families, return_inverse=True)
    shuffled = np.random.default_rng(0).permutation(len(names))
    order = np.lexsort([shuffled, np.bincount(family, melanoma) == 0])
    return np.asarray(order.argsort()[family] % count)
