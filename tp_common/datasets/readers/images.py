"""Read a directory that holds one subdirectory of image files per class."""

from pathlib import Path
from typing import Any

import numpy as np

from tp_common.arrays import Array
from tp_common.datasets.readers.streams import Arrays, check_value_count, wrap_read_errors
from tp_common.datasets.readers.tables import parse_labels

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm", ".webp")
_WHITE = 255.0
_TIFF_BITS_PER_SAMPLE = 258  # the number of that tag


def list_image_files(directory: Path) -> list[Path]:
    """Return the image files in the subdirectories of `directory`, except hidden ones."""
    paths = (path for path in directory.glob("*/*") if path.suffix.lower() in _SUFFIXES)
    return sorted(
        path
        for path in paths
        if not path.name.startswith(".") and not path.parent.name.startswith(".")
    )


def read_image_directory(directory: Path) -> Arrays:
    """Return the images in greyscale, and their directories' names as labels."""
    paths = list_image_files(directory)
    first = _read_greyscale(paths[0], len(paths))
    images = np.empty((len(paths), *first.shape), np.float32)
    for image, path in zip(images, paths, strict=True):
        image[:] = _read_greyscale(path, len(paths), first.shape)
    return [images, parse_labels([path.parent.name for path in paths])]


def _read_greyscale(path: Path, image_count: int, shape: tuple[int, ...] | None = None) -> Array:
    """Read one image as an array from 0 to 255, which must have `shape` if that is given."""
    from PIL import Image

    with wrap_read_errors(path):
        try:
            image = Image.open(path)
        except Image.DecompressionBombError as error:
            raise ValueError(error) from None
        with image:
            width, height = image.size
            check_value_count(image_count * width * height)
            if shape not in (None, (height, width)):
                raise ValueError(f"it is {width} x {height}, unlike the first image")
            return _convert_to_greyscale(image)


def _convert_to_greyscale(image: Any) -> Array:
    """Return the pixels from 0 to 255, whatever the bit depth. Transparent ones are white."""
    from PIL import Image

    if image.mode == "F":
        return np.asarray(image) * _WHITE
    if image.mode.startswith("I"):  # more than 8 bits; Pillow reduces those of colour images itself
        bit_depth = image.tag_v2[_TIFF_BITS_PER_SAMPLE][0] if image.format == "TIFF" else 16
        pixels = np.asarray(image)
        is_transparent = pixels == image.info.get("transparency", np.nan)
        return np.where(is_transparent, _WHITE, pixels * (_WHITE / (2**bit_depth - 1)))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert("F"))
