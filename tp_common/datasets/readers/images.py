"""Read a directory that holds one subdirectory of image files per class."""

from pathlib import Path

import numpy as np

from tp_common.arrays import Array
from tp_common.datasets.readers.streams import Arrays, check_value_count, wrap_read_errors
from tp_common.datasets.readers.tables import parse_labels

_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".pgm", ".ppm", ".webp")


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
    """Read one image as a greyscale array, which must have `shape` if that is given."""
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
            if image.has_transparency_data:  # as it looks on paper
                background = Image.new("RGBA", image.size, "white")
                return np.asarray(
                    Image.alpha_composite(background, image.convert("RGBA")).convert("F")
                )
            return np.asarray(image.convert("F"))
