"""The one reader of photographs, for analysis and for training."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from dermacube.core.arrays import Mask, Picture
from dermacube.core.errors import InputError

SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp"})
MAX_MEGAPIXELS = 64
MIN_SIDE_PX = 64
WORKING_SIDE_PX = 1280


@dataclass(frozen=True)
class Photograph:
    picture: Picture  # upright sRGB, reduced to at most WORKING_SIDE_PX
    full_shape: tuple[int, int]  # upright rows and columns before that


def read_photograph(path: Path) -> Photograph:
    with _opened(path) as image:
        columns, rows = image.size
        if min(rows, columns) < MIN_SIDE_PX:
            raise InputError(f"{path} is only {columns}x{rows} pixels. Use the full photograph.")
        profile = image.info.get("icc_profile")
        if Image.getmodebase(image.mode) == "L":
            raise InputError(f"{path} is grey-scale. Use the colour original.")
        if image.mode not in ("RGB", "CMYK"):  # what is transparent becomes a black frame
            black = Image.new("RGBA", image.size, "black")
            flattened = Image.alpha_composite(black, image.convert("RGBA")).convert("RGB")
            flattened.info = image.info
            image = flattened
        image.thumbnail((WORKING_SIDE_PX, WORKING_SIDE_PX), Image.Resampling.HAMMING)
        ImageOps.exif_transpose(image, in_place=True)
        if profile:
            srgb = ImageCms.createProfile("sRGB")
            transform = ImageCms.buildTransform(io.BytesIO(profile), srgb, image.mode, "RGB")
            image = transform.apply(image)
        picture = np.asarray(image.convert("RGB"))
    if np.ptp(picture[::8, ::8], axis=2).max() <= 2 and np.ptp(picture[::8, ::8]) > 2:
        raise InputError(f"{path} is grey-scale. Use the colour original.")
    short, long = sorted((rows, columns))
    return Photograph(picture, (long, short) if image.height > image.width else (short, long))


def read_mask(path: Path, shape: tuple[int, ...]) -> Mask:
    """A lesion's outline as a picture, light on black, at the size of the photograph as read."""
    with _opened(path) as image:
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
    except (OSError, ValueError, SyntaxError, ImageCms.PyCMSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {cause}.") from error
