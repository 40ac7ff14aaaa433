"""A colour photograph in a DICOM file."""

from pathlib import Path

import pydicom
from PIL import Image
from pydicom.pixels.processing import apply_color_lut
from pydicom.pixels.utils import get_expected_length, pixel_array


def read_header(path: Path) -> pydicom.Dataset:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise ValueError("it is DICOM, but holds no picture")
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise ValueError("it holds several frames. Save each as a file of its own")
    return header


def read_image(path: Path, header: pydicom.Dataset) -> Image.Image:
    """In eight bits, with its colour profile and any remark of ours in `info`."""
    is_plain = not (
        (syntax := header.file_meta.TransferSyntaxUID).is_compressed or syntax.is_deflated
    )
    if is_plain and path.stat().st_size < get_expected_length(header):
        raise ValueError("it is cut short")
    levels, bits = pixel_array(path), header.BitsStored
    if header.PhotometricInterpretation == "PALETTE COLOR":
        levels = apply_color_lut(levels, header)
        bits = 8 * levels.itemsize
    image = Image.fromarray((levels >> max(bits - 8, 0)).astype("u1", copy=False))
    image.info["icc_profile"] = header.get("ICCProfile")
    if header.get("Manufacturer") == "dermacube":
        image.info["dermacube"] = header.get("ImageComments", "")
    return image
