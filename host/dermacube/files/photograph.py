"""The one reader of photographs, for analysis and for training."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError
from PIL.ImageSequence import Iterator as Pages

from dermacube.core.arrays import Mask, Picture
from dermacube.core.errors import InputError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_MEGAPIXELS = 64
MIN_SIDE_PX = 64
WORKING_SIDE_PX = 1280
_MAX_ASPECT = 8
# By EXIF orientation. Pillow's own helper also rewrites the EXIF, and fails on a mistyped tag.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Photograph:
    picture: Picture  # upright sRGB, reduced to at most WORKING_SIDE_PX
    full_shape: tuple[int, int]  # upright rows and columns before that


def read_photograph(path: Path) -> Photograph:
    with _opened(path) as image:
        short_px, long_px = sorted(image.size)
        _check(path, image)
        profile = image.info.get("icc_profile")
        image.draft("RGB", (WORKING_SIDE_PX, WORKING_SIDE_PX))
        image.load()  # first: a TIFF turns itself as it loads, and then drops its orientation
        orientation = image.getexif().get(ExifTags.Base.Orientation)
        if image.mode not in ("RGB", "CMYK"):  # what is transparent becomes a black frame
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA")).convert("RGB")
        image.thumbnail((WORKING_SIDE_PX, WORKING_SIDE_PX), Image.Resampling.HAMMING)
        if orientation in _UPRIGHT:
            image = image.transpose(_UPRIGHT[orientation])
        if profile:
            srgb = ImageCms.createProfile("sRGB")
            transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, image.mode, "RGB")
            image = transform.apply(image)
        picture = np.asarray(image.convert("RGB"))
    if np.ptp(picture[::8, ::8], axis=2).max() <= 2 and np.ptp(picture[::8, ::8]) > 2:
        raise InputError(f"{path} is grey-scale. Use the colour original.")
    tall = image.height > image.width
    return Photograph(picture, (long_px, short_px) if tall else (short_px, long_px))


def _check(path: Path, image: Image.Image) -> None:
    short_px, long_px = sorted(size := image.size)
    if short_px < max(MIN_SIDE_PX, long_px / _MAX_ASPECT):
        raise InputError(f"{path} is only {size[0]}x{size[1]} pixels. Use the full photograph.")
    if Image.getmodebase(image.mode) == "L":
        raise InputError(f"{path} is grey-scale. Use the colour original.")
    if image.format != "MPO" and getattr(image, "is_animated", False):  # a phone's extras aside
        if any(max(page.size) > 0.6 * long_px for page in islice(Pages(image), 1, 20)):
            raise InputError(f"{path} holds several pictures. Save each as a file of its own.")
        image.seek(0)


def read_mask(path: Path, shape: tuple[int, ...]) -> Mask:
    """A lesion's outline as a picture, light on black, at the size of the photograph as read."""
    with _opened(path) as image:
        if abs(image.width * shape[0] / (image.height * shape[1]) - 1) > 0.03:
            raise InputError(f"{path} is not of its picture's shape.")
        levels = np.asarray(image.convert("L").resize((shape[1], shape[0])))
    mask: Mask = levels > levels.max() / 2
    return mask


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Pillow decodes lazily, so its errors can come from anywhere in the caller's block."""
    too_large = InputError(f"{path} has over {MAX_MEGAPIXELS} megapixels. Save a smaller copy.")
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder in which no pictures could be found.") from None
    except UnidentifiedImageError:
        raise InputError(f"{path} is not a JPEG, PNG, BMP, TIFF or WebP picture.") from None
    except InputError:
        raise
    except Exception as error:  # the decoders' errors have no narrower root
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from error
