"""The reflectance cube, as OME-TIFF and as ENVI."""

import io

import tifffile

from dermacube.export.sheet import Sheet


def ome_tiff(sheet: Sheet) -> dict[str, bytes]:
    cube, buffer = sheet.images.cube, io.BytesIO()
    channels = [
        {"Name": f"{nm} nm", "ExcitationWavelength": nm, "ExcitationWavelengthUnit": "nm"}
        for nm in cube.wavelengths_nm
    ]
    metadata: dict[str, object] = {"axes": "CYX", "Name": _title(sheet), "Channel": channels}
    if cube.mm_per_px:
        metadata |= dict.fromkeys(("PhysicalSizeX", "PhysicalSizeY"), 1000 * cube.mm_per_px)
    bands = cube.reflectance.astype("<f4")
    tifffile.imwrite(buffer, bands, ome=True, photometric="minisblack", metadata=metadata)
    return {".cube.ome.tif": buffer.getvalue()}


def envi(sheet: Sheet) -> dict[str, bytes]:
    cube, capture = sheet.images.cube, sheet.assessment.capture
    bands, lines, samples = cube.reflectance.shape
    fields: dict[str, object] = {
        "description": [_title(sheet)],
        "samples": samples,
        "lines": lines,
        "bands": bands,
        "header offset": 0,
        "file type": "ENVI Standard",
        "data type": 4,
        "interleave": "bsq",
        "byte order": 0,
        "wavelength units": "Nanometers",
        "wavelength": list(cube.wavelengths_nm),
    }
    if capture:
        fields["fwhm"] = [band.fwhm_nm for band in capture.instrument.bands]
    if cube.mm_per_px:
        fields["pixel size"] = [cube.mm_per_px / 1000] * 2 + ["units=Meters"]
    header = "ENVI\n" + "".join(
        f"{name} = {'{' + ', '.join(map(str, value)) + '}' if isinstance(value, list) else value}\n"
        for name, value in fields.items()
    )
    return {".hdr": header.encode(), ".img": cube.reflectance.astype("<f4").tobytes()}


def _title(sheet: Sheet) -> str:
    result = sheet.assessment.result
    kind = "linear sRGB levels" if sheet.images.cube.is_photograph else "reflectance"
    faults = [check.finding.code for check in result.checks if check.finding]
    rejected = f"; rejected for {' and '.join(dict.fromkeys(faults))}" * bool(faults)
    return f"{'SIMULATED ' * result.simulated}dermacube {kind}{rejected}"
