"""What a table's words mean: ours, and the ISIC Archive's, both present and former."""

from collections.abc import Mapping

from dermacube.core.diagnoses import CARCINOMAS, DIAGNOSES, MELANOMA
from dermacube.core.errors import InputError

OTHER_BENIGN, OTHER_CANCER, UNKNOWN = "benign_other", "malignant_other", "unknown"
CANCERS = (MELANOMA, *CARCINOMAS, OTHER_CANCER)
# The finest first. The archive has many terms, and each has a broader one beside it.
DIAGNOSIS_COLUMNS = ("dx", "diagnosis_3", "diagnosis_2", "diagnosis_1", "benign_malignant")

_TERMS = {
    "mel": (
        "malignant melanocytic proliferations (melanoma)",
        "melanoma in situ",
        "melanoma invasive",
        "melanoma metastasis",
    ),
    "nv": ("nevus", "nevus spilus"),
    "bkl": (
        "lichen planus like keratosis",
        "lichenoid keratosis",
        "pigmented benign keratosis",
        "seborrheic keratosis",
        "solar lentigo",
    ),
    "akiec": (
        "actinic keratosis",
        "malignant epidermal proliferations",
        "solar or actinic keratosis",
        "squamous cell carcinoma",
    ),
    "vasc": (
        "angiokeratoma",
        "angioma",
        "benign soft tissue proliferations - vascular",
        "pyogenic granuloma",
    ),
    OTHER_BENIGN: ("benign",),
    OTHER_CANCER: ("malignant",),
    UNKNOWN: ("indeterminate", "indeterminate/benign", "indeterminate/malignant"),
}
_MEANINGS = {
    term: code
    for code in (*DIAGNOSES, OTHER_BENIGN, OTHER_CANCER, UNKNOWN)
    for term in (code, DIAGNOSES.get(code, code).lower(), *_TERMS.get(code, ()))
}


def diagnosis_of(row: Mapping[str, str]) -> str:
    given = [row[column] for column in DIAGNOSIS_COLUMNS if row[column]] or [UNKNOWN]
    if not (known := [_MEANINGS[term.lower()] for term in given if term.lower() in _MEANINGS]):
        codes = ", ".join(dict.fromkeys(_MEANINGS.values()))
        raise InputError(f"the diagnosis is {given[0]!r}; use one of {codes}.")
    return known[0]


def invasion_of(row: Mapping[str, str]) -> str:
    """Of a melanoma: `in situ`, `invasive`, or empty."""
    words = " ".join(row[c] for c in ("invasion", "mel_class", *DIAGNOSIS_COLUMNS)).lower()
    return next((kind for kind in ("invasive", "in situ") if kind in words), "")
