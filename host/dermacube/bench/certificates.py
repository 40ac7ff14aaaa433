"""A site's own targets: their measured reflectance, in place of the nominal."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from msgspec.structs import replace

import dermacube_targets
from dermacube.core.errors import InputError
from dermacube.files.table import Row, read_table
from dermacube_targets import Target

_COLUMNS: dict[str, tuple[str, ...]] = {
    "target": (),
    "material": (),
    "wavelength_nm": ("wavelength", "nm"),
    "reflectance": (),
}
_IN_PERCENT = {"reflectance_percent": ("percent_reflectance", "reflectance_in_percent")}
_REACH_NM = (430, 950)


def load_targets(certificates: Path | None = None) -> dict[str, Target]:
    targets = {name: dermacube_targets.load(name) for name in dermacube_targets.NAMES}
    tables: dict[tuple[str, str], dict[float, float]] = defaultdict(dict)
    for where, row in read_table(certificates, _COLUMNS | _IN_PERCENT) if certificates else ():
        name, material = row["target"].lower(), row["material"].lower()
        if name not in targets or material not in targets[name].materials:
            known = targets[name].materials if name in targets else targets
            raise InputError(f"{where}: {name}, {material} is unknown; use {', '.join(known)}.")
        if percent := row["reflectance_percent"].removesuffix("%").strip():
            row["reflectance"] = f"{percent}%"
        nm, reflectance = _number(row, "wavelength_nm", where), _number(row, "reflectance", where)
        if not 0 < reflectance <= 1.05:
            raise InputError(f"{where}: give the reflectance from 0 to 1, or with a % sign.")
        if tables[name, material].setdefault(nm, reflectance) != reflectance:
            raise InputError(f"{where}: {material} has two values at {nm:g} nm.")
    if certificates and not tables:
        raise InputError(f"{certificates} has no rows under its header.")
    for (name, material), table in tables.items():
        if min(table) > _REACH_NM[0] or max(table) < _REACH_NM[1]:
            reach = " to ".join(map(str, _REACH_NM))
            raise InputError(f"{certificates}: {name}, {material} must cover {reach} nm.")
        targets[name] = _with(targets[name], material, table)
    return targets


def as_rows(target: Target) -> list[dict[str, object]]:
    """In the form that `load_targets` reads."""
    return [
        dict(zip(_COLUMNS, (target.name, material, nm, value), strict=True))
        for material, values in target.materials.items()
        for nm, value in zip(target.wavelengths_nm, values, strict=True)
    ]


def _with(target: Target, material: str, table: dict[float, float]) -> Target:
    nm = sorted({*target.wavelengths_nm, *table})
    materials = dict(zip(target.materials, target.reflectance(nm), strict=True))
    materials[material] = np.interp(nm, sorted(table), [table[at] for at in sorted(table)])
    tables = {name: tuple(values.tolist()) for name, values in materials.items()}
    return replace(target, wavelengths_nm=tuple(nm), materials=tables)


def _number(row: Row, column: str, where: str) -> float:
    """No wavelength has three decimals, so 1,000 is a thousand."""
    text = re.sub(r"^(\d)[,. ](\d{3})$", r"\1\2", row[column]) if "nm" in column else row[column]
    unit = "nm" if "nm" in column else "%"
    if not (found := re.fullmatch(rf"(\d*[.,]?\d+(?:[eE][-+]?\d+)?) ?({unit})?", text)):
        raise InputError(f"{where}: {column} is {row[column]!r}; give a number.")
    return float(found[1].replace(",", ".")) / (100 if found[2] == "%" else 1)
