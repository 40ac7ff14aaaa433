"""Measure the instrument against its targets, on seeds that nothing was developed on.

The figures in docs/performance.md come from here. DERMACUBE_DATA names the data folder.
"""

import argparse
import os
import secrets
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from scipy import stats

import trials
from dermacube.bedside.session import Simulation, open_probe
from dermacube.core.diagnoses import CARCINOMAS
from dermacube.inference.models import Models
from dermacube.pipeline.assessment import assess_capture, assess_file
from dermacube.pipeline.batch import assess_files
from dermacube.study.dataset import SPLITS, read_cases
from dermacube.study.metrics import auc, jaccard
from dermacube_twin.faults import SCENE_FAULTS, UNIT_FAULTS
from dermacube_twin.scenes.photographs import photograph
from rig import open_rig


def data():
    return Path(os.environ["DERMACUBE_DATA"])


def lesions(split):
    """One HAM10000 photograph of each lesion."""
    cases = [c for c in read_cases(data() / "dermoscopy") if c.collection == "ham10000"]
    return list({c.lesion: c for c in cases if c.split == split}.values())


def rigs(rng, count):
    for _ in range(count):
        with open_rig(trials.number(rng)) as rig:
            yield rig


def skin(*_):
    rms = trials.skin_fit_rms(data() / "skin_reflectance_nist.csv")
    print(f"{len(rms)} spectra: RMS error {rms.mean():.3f} on average, {rms.max():.3f} at worst")


def light(rng, _models, options):
    shots, greys, offsets_px = [], [], []
    for rig in rigs(rng, options.units):
        shots += [trials.exposure(rig, rng, skin_type) for skin_type in range(1, 7)]
        greys += [trials.grey_error(rig, rng, warmth) for warmth in (0, 1)]
        offsets_px += [trials.registration_error_px(rig, rng) for _ in range(6)]
    levels, clipped, limited, snr = map(np.concatenate, zip(*shots, strict=True))
    free = levels[~limited]
    print(f"skin level {free.min():.3f} to {free.max():.3f} in {len(free)} unlimited frames")
    print(f"limited in {limited.sum()} frames; least SNR {snr.min():.0f}")
    print(f"clipped at most {clipped.max():.3%}")
    print(f"grey steps: worst square uses {max(greys):.0%} of its tolerance")
    print(
        f"registration: worst corner {np.median(offsets_px):.2f} px, at most {max(offsets_px):.2f}"
    )


def faults(rng, models, options):
    missed, false_alarms, clean, each = Counter(), Counter(), 0, options.repeats
    for rig in rigs(rng, options.units):
        for name in options.fault or SCENE_FAULTS + UNIT_FAULTS:
            for strength in np.geomspace(1, 3, each):
                codes = trials.reasons(rig, models, rng, {name: strength})
                missed[name] += not codes
                if trials.CODES.get(name, name) not in codes:
                    print(f"  {name} at {strength:.2f} gave {sorted(codes)}")
        for _ in range(4 * each):
            clean += 1
            false_alarms[" ".join(sorted(trials.reasons(rig, models, rng, {})))] += 1
    print(f"not rejected, of {options.units * each} each: {dict(missed)}")
    print(f"clean captures passed: {false_alarms.pop('', 0)} of {clean}; {dict(false_alarms)}")


def diameter(rng, models, options):
    found = [
        (mm, *trials.diameter_error(rig, models, rng, mm))
        for rig in rigs(rng, options.units)
        for mm in np.geomspace(2, 18, 8)
    ]
    errors = np.array([error for _, error, _ in found])
    print(
        f"{len(errors)} lesions: errors {errors.min():+.0%} to {errors.max():+.0%} of the tolerance"
    )
    print("rejected:", [(round(float(mm), 1), codes) for mm, _, codes in found if codes])


def repeatability(rng, models, options):
    cases = rng.choice(lesions(options.split), options.lesions // 2, replace=False)
    with open_rig(trials.number(rng)) as one, open_rig(trials.number(rng)) as other:
        every = []
        for kind, scenes in (
            ("generated", (trials.any_lesion(rng) for _ in cases)),
            ("photographs", (photograph(case.photograph) for case in cases)),
        ):
            found = [trials.spreads((one, other), models, rng, scene, 10) for scene in scenes]
            every += (measured := [spread for spread, _ in found if spread])
            print(
                kind,
                _mean_percent(measured),
                "rejected:",
                dict(sum((r for _, r in found), Counter())),
            )
    print(f"all {len(every)}", _mean_percent(every))


def _mean_percent(spreads):
    return {name: f"{np.mean([s[name] for s in spreads]):.2%}" for name in spreads[0]}


def stack(rng, models, options):
    """Photographs through twin, daemon, socket and calibration, against the same read directly."""
    pool = lesions(options.split)
    melanomas = [c for c in pool if c.diagnosis == "mel"][: options.photographs // 2]
    others = [c for c in pool if c.diagnosis != "mel"]
    cases = [*melanomas, *rng.choice(others, options.photographs - len(melanomas), replace=False)]
    pairs, timings = [], []
    with tempfile.TemporaryDirectory() as home:
        os.environ["DERMACUBE_HOME"] = home
        with open_probe("sim", Simulation(unit=trials.number(rng))) as session:
            for case in cases:
                session.simulator.show(str(case.photograph), trials.number(rng))
                capture = session.probe.scan()
                session.probe.acknowledge(capture)
                through = assess_capture(capture, models).result
                pairs.append((assess_file(case.photograph, models).result, through))
                timings.append(through.timing_s)
    scored = np.array([a.status == b.status == "ok" for a, b in pairs])
    scores = np.array([[r.melanoma_score or 0 for r in pair] for pair in pairs])[scored]
    positive = np.array([case.diagnosis == "mel" for case in cases])[scored]
    same = [a.status == "ok" and a.recommendation == b.recommendation for a, b in pairs]
    direct, through = (auc(column, positive) for column in scores.T)
    print(f"{len(cases)} lesions, {len(melanomas)} melanomas; {scored.sum()} scored both ways")
    print(f"AUC {direct:.4f} directly and {through:.4f} through the stack")
    print(f"same recommendation {sum(same)} of {len(same)} ({np.mean(same):.1%})")
    for way, results in zip(
        ("directly", "through the stack"), zip(*pairs, strict=True), strict=True
    ):
        flagged = Counter(r.recommendation for r in results[: len(melanomas)])
        rejected = Counter(reason.code for r in results for reason in r.reasons)
        print(f"{way}: melanomas {dict(flagged)}; reasons {dict(rejected)}")
    beyond_s = np.array([(t["sequence"] - t["pulses"], t["press"]) for t in timings])
    print("sequence less pulses, and from the press, in s (median, 99%, most):")
    print(np.percentile(beyond_s, (50, 99, 100), axis=0).T.round(3))
    return cases, pairs


def photographs(_rng, _models, options):
    """The networks, on every photograph that they did not learn from."""
    cases = [c for c in read_cases(data() / "dermoscopy") if c.split in options.sets]

    def finish(index, assessment):
        truth = cases[index].mask()
        return assessment.result, np.nan if truth is None else jaccard(
            assessment.images.lesion, truth
        )

    found = list(assess_files([c.photograph for c in cases], finish, options.models))
    for name in sorted({(c.split, c.collection) for c in cases}, reverse=True):
        chosen = [i for i, c in enumerate(cases) if (c.split, c.collection) == name]
        print(*name)
        _describe([cases[i] for i in chosen], *zip(*(found[i] for i in chosen), strict=True))


def _describe(cases, results, jaccards):
    """A rejection counts as a referral: it is never a melanoma missed, nor a biopsy saved."""
    truth = np.array([c.diagnosis for c in cases])
    melanoma, carcinoma = truth == "mel", np.isin(truth, CARCINOMAS)
    ok = np.array([r.status == "ok" for r in results])
    biopsied = ok & [c.biopsied for c in cases]
    scores = np.array([r.melanoma_score or 0 for r in results])
    follow_up = np.array([r.recommendation == "consider_follow_up" for r in results])
    called = np.array(
        [max(r.diagnoses, key=r.diagnoses.get) if r.diagnoses else "" for r in results]
    )
    rejected = Counter(reason.code for r in results for reason in r.reasons)
    print(f"  {len(cases)} photographs; rejected {dict(Counter(truth[~ok].tolist()))}")
    print(f"  reasons {dict(rejected)}")
    for name, group in (("all", ok), ("biopsied", biopsied)):
        print(f"  melanoma AUC, {name}: {auc(scores[group], melanoma[group]):.3f}")
    print(
        f"  balanced accuracy {np.mean([(called[truth == d] == d).mean() for d in set(truth)]):.3f}"
    )
    print(f"  Jaccard {np.mean(jaccards):.3f}")
    for name, group in (("melanomas", melanoma), ("carcinomas", carcinoma)):
        if group.any():
            referred = int((~follow_up[group]).sum())
            bound = stats.beta.ppf(0.05, referred, group.sum() - referred + 1)
            print(f"  {name} referred {referred} of {group.sum()}; 95% lower bound {bound:.1%}")
    for name, group in (("benign", ~melanoma & ~carcinoma), ("not melanoma", ~melanoma)):
        print(f"  follow-up for {follow_up[group].mean():.1%} of {group.sum()} {name}")


TRIALS = {f.__name__: f for f in (photographs, skin, light, faults, diameter, repeatability, stack)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=TRIALS)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--units", type=int, default=10)
    parser.add_argument("--repeats", type=int, default=5, help="of each fault, on each unit")
    parser.add_argument("--fault", action="append", help="only this one")
    parser.add_argument("--lesions", type=int, default=20)
    parser.add_argument("--photographs", type=int, default=400)
    parser.add_argument("--split", default="val", choices=("train", "val"))
    parser.add_argument("--sets", nargs="+", default=["val", "external"], choices=SPLITS)
    parser.add_argument("--models", type=Path)
    arguments = parser.parse_args()
    for trial in arguments.trials:
        print(f"== {trial}, seed {arguments.seed}", flush=True)
        TRIALS[trial](
            np.random.default_rng(arguments.seed), Models.load(arguments.models), arguments
        )
