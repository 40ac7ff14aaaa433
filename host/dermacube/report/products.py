"""The files that an assessment can leave behind."""

from pathlib import Path

import numpy as np

from dermacube.core.assessment import Assessment
from dermacube.files import outputs
from dermacube.imaging.masks import resized
from dermacube.report import text

REPORT = outputs.Kind(".html", '<meta name="generator" content="dermacube ')
TABLE = outputs.Kind(".csv", ",".join(text.COLUMNS), f",{','.join(text.OPINION_COLUMNS)}")


def write_mask(assessment: Assessment, path: Path) -> None:
    """At the size of the input. Where there is no outline, an earlier run's must not stay."""
    if not (images := assessment.images):
        if outputs.MASK.wrote(path):
            path.unlink()
        return
    if images.field:
        mask = np.zeros(images.input_shape, bool)
        mask[images.field.slices()] = images.lesion
    else:
        mask = resized(images.lesion, images.input_shape)
    result = assessment.result
    outputs.write(path, outputs.mask_png(mask, result.input, simulated=result.simulated))
