"""One class for each table, with its fields as the columns."""

import unicodedata
import uuid
from datetime import UTC, date, datetime
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta, Struct, field
from msgspec.json import decode
from msgspec.structs import force_setattr

from dermacube.core.result import Result

Line = Annotated[str, Meta(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*\Z")]
Notes = Annotated[str, Meta(max_length=10_000, pattern=r"^[^\x00]*\Z")]
Site = Literal[
    "",
    "head/neck",
    "anterior torso",
    "posterior torso",
    "upper extremity",
    "lower extremity",
    "palms/soles",
    "oral/genital",
]
SkinType = Literal["", "I", "II", "III", "IV", "V", "VI"]
Sex = Literal["", "female", "male", "other"]
Side = Literal["", "left", "right"]
Immersion = Literal["", "alcohol", "ultrasound gel", "mineral oil", "water", "none"]
ClinicianDx = Literal["", "melanoma", "melanoma cannot be ruled out", "not melanoma"]
BiopsyReason = Literal[
    "", "clinical concern", "change", "patient's concern", "discomfort", "cosmetic", "no biopsy"
]

OUTSIDE_USE = {
    "ulcerated": "ulcerated",
    "bleeding": "bleeding",
    "biopsied": "previously biopsied",
    "mucosal": "mucosal",
    "tattooed": "tattooed",
}
LASTING = ("biopsied", "mucosal", "tattooed")


def now() -> str:
    return datetime.now(UTC).isoformat("T", "seconds")


def local(moment: str) -> datetime:
    return datetime.fromisoformat(moment).astimezone()


def today() -> date:
    return datetime.now().astimezone().date()


def fold(text: str) -> str:
    """As it is searched and matched: without case or accents."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(c for c in letters if not unicodedata.combining(c))


class Row(Struct, frozen=True, kw_only=True):
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


class Study(Row, frozen=True):
    name: Line
    site_code: Line
    blinded: bool = False
    withholds: bool = False
    high_grade_positive: bool = False
    model_id: str | None = None  # a blinded study keeps a copy of this model


class Patient(Row, frozen=True):
    family_name: Line = ""
    given_name: Line = ""
    number: Line = ""  # the clinic's own
    born: date | None = None
    sex: Sex = ""
    skin_type: SkinType = ""
    notes: Notes = ""
    study_id: str | None = None
    subject_code: Line = ""
    consented: date | None = None  # to research use
    search: str = ""

    def __post_init__(self) -> None:
        known_by = self.family_name, self.given_name, self.number, self.subject_code, self.born
        force_setattr(self, "search", fold(" ".join(str(part) for part in known_by if part)))

    @property
    def name(self) -> str:
        names = ", ".join(filter(None, (self.family_name, self.given_name)))
        return names or self.subject_code or self.number


class Lesion(Row, frozen=True):
    patient_id: str
    number: Annotated[int, Meta(ge=1, le=9999)]
    site: Site = ""
    side: Side = ""
    map_x: Annotated[float, Meta(ge=0, le=400)] | None = None  # the front, then the back
    map_y: Annotated[float, Meta(ge=0, le=450)] | None = None
    description: Line = ""

    @property
    def title(self) -> str:
        place = ", ".join(filter(None, (self.site, self.side, self.description)))
        return f"Lesion {self.number}{': ' * bool(place)}{place}"


class Reading(Row, frozen=True):
    """One pathologist's."""

    lesion_id: str
    reader: Line
    diagnosis: str
    breslow_mm: Annotated[float, Meta(gt=0, le=100)] | None = None


class Visit(Row, frozen=True):
    """The case form of one lesion on one day. Its id is the token that the probe is given."""

    lesion_id: str
    day: date = field(default_factory=today)
    operator: Line = ""
    immersion: Immersion = ""
    ulcerated: bool = False
    bleeding: bool = False
    biopsied: bool = False
    mucosal: bool = False
    tattooed: bool = False
    clinician_dx: ClinicianDx = ""
    biopsy_reason: BiopsyReason = ""
    notes: Notes = ""
    locked: str | None = None  # when

    @property
    def outside_use(self) -> list[str]:
        return [words for name, words in OUTSIDE_USE.items() if getattr(self, name)]


class Image(Row, frozen=True):
    """A capture or a photograph."""

    visit_id: str | None  # None while it is unassigned
    file: str
    sha256: str
    made: str  # of a photograph, when it was imported
    mm_per_px: Annotated[float, Meta(ge=0.0005, le=0.2)] | None = None  # of a photograph


class Analysis(Row, frozen=True):
    image_id: str
    made: str
    model_id: str
    result: str  # as JSON
    outline: str  # as JSON: its points on the cube
    thumbnail: str  # a data address

    @property
    def is_error(self) -> bool:
        return decode(self.result, type=Result).status == "error"


class Scoring(Row, frozen=True):
    """A clinician's answers to one checklist."""

    image_id: str
    checklist: str
    answers: str  # as JSON


class Case(NamedTuple):
    """A visit, and whose it is."""

    patient: Patient
    lesion: Lesion
    visit: Visit
    study: Study | None
