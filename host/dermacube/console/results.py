"""One picture's result, its layers and its exports; and two pictures compared."""

import io
import zipfile

import flask
from flask import Response, render_template, request
from msgspec.structs import replace

from dermacube.analysis.chromophores import melanin_and_blood
from dermacube.console.desk import casebook, desk, go, records
from dermacube.core.assessment import Images
from dermacube.core.errors import InputError, NotFoundError
from dermacube.export import dicom, sheet, table
from dermacube.export.formats import FORMATS
from dermacube.pipeline import follow_up
from dermacube.pipeline.casebook import Entry, shown
from dermacube.pipeline.comparison import compare
from dermacube.records import erasure
from dermacube.records.rows import Analysis, Image, Patient
from dermacube.report import pictures

pages = flask.Blueprint("results", __name__)

_MAPS = {"melanin": 2.0, "blood": 1.0}  # the absorbance that is drawn brightest
_SPOT_PX = 2


@pages.get("/images/<image_id>")
def result(image_id: str) -> str:
    entry = _entry(image_id)
    assessment, verdict = casebook().assessment(entry), follow_up.verdict(casebook(), entry.image)
    analyses = records().select(Analysis, "WHERE image_id = ? ORDER BY rowid DESC", image_id)
    images = assessment.images
    return render_template(
        "result.html",
        **entry.case._asdict() if entry.case else {"visit": None},
        verdict=verdict,
        assessment=assessment,
        result=entry.result,
        image=entry.image,
        cube=images and images.cube,
        rendering=images and pictures.rendering(images, entry.result),
        analyses=[(analysis, shown(analysis, entry.case)) for analysis in analyses],
        maps=_MAPS,
    )


@pages.get("/images/<image_id>/layers/<name>")
def layer(image_id: str, name: str) -> Response:
    cube, lesion = (images := _images(image_id)).cube, images.lesion
    if name in _MAPS:
        maps = dict(zip(_MAPS, melanin_and_blood(cube, lesion), strict=True))
        picture = pictures.heat_map(maps[name], _MAPS[name])
    elif name in map(str, cube.wavelengths_nm):
        picture = pictures.in_grey(cube.band(int(name)))
    else:
        raise NotFoundError("There is no such layer.")
    return Response(pictures.jpeg(picture), mimetype="image/jpeg")


@pages.post("/images/<image_id>/spectrum")
def spectrum(image_id: str) -> dict[str, object]:
    cube = _images(image_id).cube
    y, x = (
        min(max(request.form.get(axis, 0, int) - _SPOT_PX, 0), size - 1)
        for axis, size in zip("yx", cube.reflectance.shape[1:], strict=True)
    )
    spot = cube.reflectance[:, y : y + 2 * _SPOT_PX + 1, x : x + 2 * _SPOT_PX + 1].mean(axis=(1, 2))
    return {"spectrum": list(zip(cube.wavelengths_nm, spot.tolist(), strict=True))}


@pages.post("/images/<image_id>/<any(analyse, unassign, erase, send):action>")
def act(image_id: str, action: str) -> dict[str, str]:
    image = records().get(Image, image_id)
    if action == "analyse":
        casebook().analyse(image)
    elif action == "unassign":
        records().put(replace(image, visit_id=None))
    elif action == "erase" and not image.visit_id:
        erasure.erase(records(), image_id)
        return go("office.unassigned")
    elif action == "send" and (pacs := desk().pacs):
        pacs.store(dicom.dataset(sheet.of_image(casebook(), image, f"sent to {pacs}")))
        return {"done": f"{pacs.title} has stored it."}
    else:
        raise InputError("That cannot be done with this picture.")
    return go(".result", image_id=image_id)


@pages.get("/images/<image_id>/export/<kind>")
def export(image_id: str, kind: str) -> Response:
    if kind not in FORMATS:
        raise NotFoundError("There is no such format.")
    made = sheet.of_image(casebook(), records().get(Image, image_id), f"exported as {kind}")
    files = {made.name + ending: content for ending, content in FORMATS[kind](made).items()}
    if len(files) > 1:
        with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        files = {f"{made.name}.zip": buffer.getvalue()}
    ((name, content),) = files.items()
    return flask.send_file(io.BytesIO(content), download_name=name, as_attachment=kind != "pdf")


@pages.get("/patients/<patient_id>/results.csv")
def results_table(patient_id: str) -> Response:
    images = records().all_images(records().get(Patient, patient_id))
    content = io.BytesIO(table.results(casebook(), images))
    return flask.send_file(content, download_name="results.csv", as_attachment=True)


@pages.get("/images/<image_id>/since/<before_id>")
def comparison(image_id: str, before_id: str) -> str:
    before, after = _entry(before_id), _entry(image_id)
    if not (before.case and after.case and before.case.lesion == after.case.lesion):
        raise InputError("These pictures are not filed under the same lesion.")
    compared = compare(casebook().assessment(before), casebook().assessment(after))
    return render_template(
        "compared.html",
        **after.case._asdict(),
        before=before,
        after=after,
        history=follow_up.history(casebook(), after.case.lesion),
        comparison=compared.comparison,
        views=compared.views(),
    )


def _entry(image_id: str) -> Entry:
    return casebook().entry(records().get(Image, image_id))


def _images(image_id: str) -> Images:
    if not (images := casebook().assessment(_entry(image_id)).images):
        raise NotFoundError("This picture cannot be shown.")
    return images
