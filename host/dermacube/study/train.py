"""`dermacube train`: from labelled photographs to a model folder."""

import hashlib
import logging
import shutil
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import nn

from dermacube.core.diagnoses import DIAGNOSES
from dermacube.core.errors import InputError
from dermacube.imaging.views import Window
from dermacube.inference.classifier import Classifier
from dermacube.inference.models import MANIFEST, Manifest, NetworkFile, softmax
from dermacube.inference.outliner import Outliner
from dermacube.study import lessons, metrics, networks
from dermacube.study.convert import to_int8
from dermacube.study.dataset import Case, read_cases
from dermacube.study.fit import Lesson, fit

log = logging.getLogger(__name__)

_RANGE_VIEWS = 200
_TERMS = "These weights carry the terms and the credit of the photographs that they learnt from."


def train(data: Path, out: Path, outliner_epochs: float, classifier_epochs: float) -> Manifest:
    """Learn from the `train` split and set the operating point on `val`; `external` is not read.

    Run again with the same arguments, an interrupted run carries on from its last checkpoint.
    """
    if (out / MANIFEST).exists():
        raise InputError(f"{out} already holds a trained model. Choose another folder.")
    work = out / "training"
    cases = read_cases(data, work / "cache")
    taught, held_out = ([c for c in cases if c.split == split] for split in ("train", "val"))
    labelled, held_out = ([c for c in s if c.diagnosis in DIAGNOSES] for s in (taught, held_out))
    _check(labelled, held_out)
    _claim(work, taught, outliner_epochs, classifier_epochs)

    outliner_file = _teach(
        networks.Outliner,
        lessons.OutlineLesson(taught),
        round(outliner_epochs * len(taught)),
        out / "outliner.tflite",
        lessons.OUTLINER_MARGIN,
    )
    outliner = Outliner(outliner_file.load(out), outliner_file.margin)
    log.info("Framing each lesion")
    masks = (outliner(c.picture()).mask if (m := c.mask()) is None else m for c in labelled)
    windows = [Window.around(mask, lessons.CLASSIFIER_MARGIN) for mask in masks]
    classifier_file = _teach(
        networks.Classifier,
        lessons.DiagnosisLesson(labelled, windows),
        round(classifier_epochs * len(labelled)),
        out / "classifier.tflite",
        lessons.CLASSIFIER_MARGIN,
    )
    classifier = Classifier(classifier_file.load(out), classifier_file.margin)

    log.info("Setting the operating point on %d held-out photographs", len(held_out))
    pictures = (case.picture() for case in held_out)
    logits = np.array([classifier(picture, outliner(picture).mask)[0] for picture in pictures])
    truths = [case.diagnosis for case in held_out]
    indices = np.array([list(DIAGNOSES).index(truth) for truth in truths])
    temperature = round(metrics.fit_temperature(logits, indices), 3)
    scores = [dict(zip(DIAGNOSES, row, strict=True)) for row in softmax(logits / temperature)]
    manifest = Manifest(
        format=1,
        outliner=outliner_file,
        classifier=classifier_file,
        diagnoses=tuple(DIAGNOSES),
        temperature=temperature,
        thresholds=metrics.fit_thresholds(scores, truths, [c.collection for c in held_out]),
        trained_on=dict(Counter(case.clinic or "unattributed" for case in taught)),
        terms=_TERMS,
    )
    (out / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
    shutil.rmtree(work / "cache")  # copies of patients' photographs must not travel with a model
    return manifest


def _teach(
    kind: Callable[[], nn.Module], lesson: Lesson, examples: int, path: Path, margin: float
) -> NetworkFile:
    torch.manual_seed(0)
    network = fit(kind(), lesson, examples, path.parent / "training" / f"{path.stem}.safetensors")
    log.info("Converting the %s to int8", path.stem)
    views = [lesson.example(rng)[0] for rng in np.random.default_rng(0).spawn(_RANGE_VIEWS)]
    path.write_bytes(to_int8(network, views[:examples]))
    return NetworkFile.of(path, margin)


def _check(taught: Sequence[Case], held_out: Sequence[Case]) -> None:
    if not taught or not held_out:
        raise InputError("Training needs photographs in both the `train` and the `val` split.")
    if not any(case.outline for case in taught):
        raise InputError("Training needs some masks, as masks/ID_segmentation.png.")
    for kind, name in (("Lesion", lambda c: c.lesion), ("Patient", lambda c: c.patient)):
        if both := sorted((set(map(name, taught)) & set(map(name, held_out))) - {""}):
            raise InputError(f"{kind} {both[0]} is in both `train` and `val`. Keep it to one.")


def _claim(work: Path, cases: Sequence[Case], *epochs: float) -> None:
    """Checkpoints belong to one run; resuming another's would give a model of neither."""
    run = repr(([(c.photograph.name, c.diagnosis) for c in cases], [float(e) for e in epochs]))
    mark, name = work / "run", hashlib.sha256(run.encode()).hexdigest()
    if mark.exists() and mark.read_text() != name:
        raise InputError(f"{work} holds a run with other data or epochs. Choose another folder.")
    (work / "cache").mkdir(mode=0o700, parents=True, exist_ok=True)
    mark.write_text(name)
