"""The one place where the recommendation is decided."""

from collections.abc import Mapping

from dermacube.core.diagnoses import CARCINOMAS, MELANOMA
from dermacube.core.result import Recommendation, Thresholds


def carcinoma_score(diagnoses: Mapping[str, float]) -> float:
    return sum(diagnoses[name] for name in CARCINOMAS)


def recommend(diagnoses: Mapping[str, float], thresholds: Thresholds) -> Recommendation:
    """Follow-up needs both kinds of cancer shown to be unlikely; all else, NaN too, is biopsy."""
    unlikely = (
        diagnoses[MELANOMA] < thresholds.melanoma
        and carcinoma_score(diagnoses) < thresholds.carcinoma
    )
    return "consider_follow_up" if unlikely else "consider_biopsy"
