"""A dataset that would train without error, but meaninglessly, is read correctly or refused."""

import numpy as np
import pytest
from PIL import Image

from tp_common.datasets import load_dataset
from tp_common.errors import UserError

PIXEL_NAMES = [f"p{index}" for index in range(16)]
LABELS = np.arange(40) % 3


@pytest.fixture
def images(rng):
    return rng.integers(0, 9, (40, 16)) / 4


def write_tables(directory, header, rows, delimiter, suffix="csv"):
    text = "\n".join(delimiter.join(map(str, row)) for row in [header, *rows])
    for split in ("train", "test"):
        (directory / f"usps_{split}.{suffix}").write_text(text, "utf-8")
    return str(directory)


def number_rows(images):
    return [[index + 1, LABELS[index], *image] for index, image in enumerate(images)]


@pytest.mark.parametrize("names", [["N°", "chiffre"], ["row", "Classe"], ["id", "valeur"]])
def test_the_label_column_is_found_by_name(tmp_path, images, names):
    data = load_dataset(write_tables(tmp_path, names + PIXEL_NAMES, number_rows(images), ";"))
    assert np.array_equal(data.y_train, LABELS) and np.array_equal(data.x_train, images)


def test_an_ambiguous_label_column_is_refused(tmp_path, images):
    with pytest.raises(UserError, match=r"'n°', 'valeur'.*Name it 'label'"):
        load_dataset(
            write_tables(tmp_path, ["N°", "valeur", *PIXEL_NAMES], number_rows(images), ";")
        )


def test_row_numbers_as_labels_are_refused(tmp_path, images):
    rows = [[index, *image] for index, image in enumerate(images)]
    with pytest.raises(UserError, match="row numbers"):
        load_dataset(write_tables(tmp_path, [], rows, ","))


@pytest.mark.parametrize("header", [[], [10, 16]])
@pytest.mark.parametrize("delimiter", [" ", "   "])
def test_space_separated_text_is_read(tmp_path, images, header, delimiter):
    rows = [[*row[1:], ""] for row in number_rows(images)]
    data = load_dataset(write_tables(tmp_path, header, rows, delimiter, "txt"))
    assert np.array_equal(data.y_test, LABELS) and np.array_equal(data.x_test, images)


def test_quoted_decimal_commas_are_read(tmp_path, images):
    rows = [[f'"{cell}"'.replace(".", ",") for cell in row[1:]] for row in number_rows(images)]
    assert np.array_equal(load_dataset(write_tables(tmp_path, [], rows, ",")).x_train, images)


@pytest.mark.parametrize(("factor", "offset"), [(255, 0), (1 / 16, 0), (1, -1), (2, -2)])
def test_splits_on_different_scales_are_refused(tmp_path, images, factor, offset):
    path = tmp_path / "data.npz"
    np.savez(path, x_train=images * factor + offset, y_train=LABELS, x_test=images, y_test=LABELS)
    with pytest.raises(UserError, match="different scales"):
        load_dataset(str(path))


def test_white_strokes_on_a_transparent_background_are_refused(tmp_path, images):
    for split in ("train", "test"):
        for label in range(3):
            pixels = np.full((4, 4, 4), 255, np.uint8)
            pixels[..., 3] = 100 * images[label].reshape(4, 4)
            (tmp_path / split / str(label)).mkdir(parents=True)
            Image.fromarray(pixels).save(tmp_path / split / str(label) / "0.png")
    with pytest.raises(UserError, match=r"constant.*transparent"):
        load_dataset(str(tmp_path))
