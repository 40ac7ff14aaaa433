import importlib.util

import numpy as np
import pytest
from PIL import Image

from dermacube.core.diagnoses import DIAGNOSES
from dermacube.core.errors import InputError
from dermacube.inference.models import Models, softmax
from dermacube.study import metrics
from dermacube.study.dataset import read_cases

needs_torch = pytest.mark.skipif(
    not importlib.util.find_spec("litert_torch"), reason="needs the train extra"
)
TABLE = "isic_id,dx,split,lesion_id\na,mel,train,1\nb,nv,train,2\nc,mel,val,3\nd,nv,val,4\n"


@pytest.fixture
def folder(tmp_path, photo):
    for part in ("images", "masks"):
        (tmp_path / "data" / part).mkdir(parents=True)
    for name in "abcd":
        photo.save(tmp_path / f"data/images/{name}.JPG")
    mask = Image.new("L", photo.size)
    mask.paste(255, (200, 100, 400, 350))
    mask.save(tmp_path / "data/masks/a_segmentation.png")
    (tmp_path / "data/metadata.csv").write_text(TABLE)
    return tmp_path / "data"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", " \t "),
        "Our lesions, by isic_id\n\n" + TABLE.replace("b,nv", ",,,\n\nb,NV").replace("dx", "Dx"),
    ],
)
def test_a_table_as_spreadsheets_save_it_reads_the_same(folder, saved):
    clean = read_cases(folder)
    (folder / "metadata.csv").write_text(saved, newline="")
    assert read_cases(folder) == clean
    assert [(c.diagnosis, bool(c.outline)) for c in clean[:2]] == [("mel", True), ("nv", False)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("b,nv", "b,mole", "line 3: dx is 'mole'"),
        ("b,nv", "z,nv", "no photograph named 'z'"),
        ("b,nv", "a,nv", "listed twice"),
        (",2\n", ",2,9\n", "line 3 has more cells"),
        ("split", "spilt", "column named split"),
    ],
)
def test_a_wrong_table_is_never_guessed_at(folder, old, new, cause):
    (folder / "metadata.csv").write_text(TABLE.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_cases(folder)


def test_auc_counts_ties_as_half():
    assert metrics.auc(np.array([0.1, 0.4, 0.4, 0.9]), np.array([0, 0, 1, 1], bool)) == 0.875


def test_the_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (4000, 7))
    truth = np.array([rng.choice(7, p=p) for p in softmax(logits)])
    assert metrics.fit_temperature(2.5 * logits, truth) == pytest.approx(2.5, rel=0.05)


def test_the_threshold_keeps_its_promise_on_new_lesions():
    """Scores are uniform, so the share of new melanomas missed is the threshold itself."""
    rng, missed = np.random.default_rng(0), []
    for _ in range(300):
        scores = [dict.fromkeys(DIAGNOSES, 0) | {"mel": score} for score in rng.random(170)]
        missed.append(metrics.fit_thresholds(scores, ["mel"] * 170, [""] * 170).melanoma)
    assert 0.01 < np.mean(missed) < 0.02


def test_too_few_cancers_to_promise_anything_gives_biopsy_for_all():
    scores = [dict.fromkeys(DIAGNOSES, 0.4)] * 40
    assert metrics.fit_thresholds(scores, ["mel"] * 40, [""] * 40).melanoma == 0


@needs_torch
def test_a_lesion_on_both_sides_of_the_split_is_refused(folder, run):
    (folder / "metadata.csv").write_text(TABLE.replace("val,3", "val,1"))
    assert "Lesion 1 is in both" in run("train", folder, "--out", "m", status=1).stderr


@needs_torch
@pytest.mark.timeout(600)
def test_a_tiny_model_trains_converts_and_runs(folder, run, tmp_path):
    run("train", folder, "--out", "m", "--outliner-epochs", 30, "--classifier-epochs", 30)
    assert not list((tmp_path / "m").rglob("*.npy"))
    models = Models.load(tmp_path / "m")
    picture = read_cases(folder)[0].picture()
    logits, _ = models.classifier(picture, models.outliner(picture).mask)
    assert len(set(logits)) == 7
    assert models.manifest.trained_on == {"unattributed": 2}
    assert "already holds" in run("train", folder, "--out", "m", status=1).stderr
