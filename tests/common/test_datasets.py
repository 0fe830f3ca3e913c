import bz2
import gzip
import io
import pickle
import struct
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import dump_svmlight_file

from tests.helpers import run_python
from tp_common.datasets import load_dataset
from tp_common.datasets.readers import streams
from tp_common.errors import UserError

KEYS = ("x_train", "y_train", "x_test", "y_test")


@pytest.fixture(params=[1, 5])
def arrays(request, rng):
    side = request.param
    images = rng.integers(0, 3, (10, side, side), np.uint8)
    labels = rng.integers(0, 4, 10, np.uint8)
    return [images[:6], labels[:6], images[6:], labels[6:]]


def write_npz(directory, arrays):
    np.savez_compressed(directory / "d.npz", **dict(zip(KEYS, arrays, strict=True)))
    return directory / "d.npz"


def write_idx(directory, arrays, suffix="", pack=bytes):
    names = [f"{p}-{n}-ubyte" for p in ("train", "t10k") for n in ("images-idx3", "labels-idx1")]
    for name, array in zip(names, arrays, strict=True):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (directory / (name + suffix)).write_bytes(pack(header + array.tobytes()))
    return directory


def write_usps_text(
    directory, arrays, suffix=".gz", pack=lambda text: gzip.compress(text.encode())
):
    for name, X, y in (("zip.train", *arrays[:2]), ("zip.test", *arrays[2:])):
        rows = np.column_stack((y, X.reshape(len(X), -1) - 1.0))
        text = "".join(" ".join(f"{value:.4f}" for value in row) + " \n" for row in rows)
        (directory / (name + suffix)).write_bytes(pack(text))
    return directory


def write_pickle(directory, arrays, protocol=0):
    stored = dict(zip(("X", "Y", "XT", "YT"), map(np.float16, arrays), strict=True))
    (directory / "d.pkl").write_bytes(pickle.dumps(stored, protocol))
    return directory / "d.pkl"


def write_zipped_pickle(directory, arrays):
    with zipfile.ZipFile(directory / "d.pkl.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(write_pickle(directory, arrays, 2), "d.pkl")
        archive.writestr("__MACOSX/._d.pkl", "x")
    return directory / "d.pkl.zip"


def write_csv(
    directory, arrays, header=True, delimiter=",", encoding="utf-8", number="{:.1f}".format
):
    for name, X, y in (("mnist_train.csv", *arrays[:2]), ("mnist_test.csv", *arrays[2:])):
        rows = [
            [str(label), *map(number, image.ravel())] for image, label in zip(X, y, strict=True)
        ]
        names = [["label", *(f"pixel{j}" for j in range(X[0].size))]] * header
        text = "".join(delimiter.join(row) + "\r\n" for row in names + rows)
        (directory / name).write_bytes(text.encode(encoding))
    return directory


def write_hdf5(directory, arrays):
    with pytest.importorskip("h5py").File(directory / "usps.h5", "w") as file:
        for key, array in zip(
            ("train/data", "train/target", "test/data", "test/target"), arrays, strict=True
        ):
            file[key] = array
    return directory / "usps.h5"


def write_libsvm(directory, arrays):
    for name, X, y in (("usps.bz2", *arrays[:2]), ("usps.t.bz2", *arrays[2:])):
        dump_svmlight_file(
            X.reshape(len(X), -1) - 1.0, y + 1, buffer := io.BytesIO(), zero_based=False
        )
        (directory / name).write_bytes(bz2.compress(buffer.getvalue()))
    return directory


def write_three_split_pickle(directory, arrays):
    X, y, *test = arrays
    content = pickle.dumps(((X[:4], y[:4]), (X[4:], y[4:]), tuple(test)), 2)
    (directory / "mnist.pkl.gz").write_bytes(gzip.compress(content))
    return directory / "mnist.pkl.gz"


def write_nested_idx(directory, arrays):
    (directory / "MNIST/raw").mkdir(parents=True)
    write_idx(write_idx(directory / "MNIST/raw", arrays), arrays, ".gz", gzip.compress)
    return directory


def write_idx_in_directories(directory, arrays):
    for file in list(write_idx(directory, arrays).iterdir()):
        content = file.read_bytes()
        file.unlink(), file.mkdir()
        (file / file.name).write_bytes(content)
    return directory


WRITERS = {
    "csv": write_csv,
    "csv with no header": lambda f, a: write_csv(f, a, header=False, encoding="utf-8-sig"),
    "csv from French Excel": lambda f, a: write_csv(f, a, delimiter=";", number="{},0".format),
    "csv as Unicode text": lambda f, a: write_csv(f, a, delimiter="\t", encoding="utf-16"),
    "hdf5": write_hdf5,
    "libsvm": write_libsvm,
    "mnist.pkl.gz": write_three_split_pickle,
    "idx from torchvision": write_nested_idx,
    "idx from Kaggle": write_idx_in_directories,
    "npz": write_npz,
    "idx": write_idx,
    "idx.gz": lambda f, a: write_idx(f, a, ".gz", gzip.compress),
    "idx unpacked by a browser": lambda f, a: write_idx(f, a, ".gz"),
    "text": write_usps_text,
    "text from Notepad": lambda f, a: write_usps_text(
        f, a, "", lambda t: t.replace("\n", "\r\n").encode("utf-16")
    ),
    "pickle 0": write_pickle,
    "pickle 5": lambda f, a: write_pickle(f, a, 5),
    "zipped pickle": write_zipped_pickle,
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_format_gives_the_same_data(tmp_path, arrays, form):
    directory = tmp_path / "mes données"
    directory.mkdir()
    data = load_dataset(str(WRITERS[form](directory, arrays)))
    for key, array in zip(KEYS, arrays, strict=True):
        assert getattr(data, key).ravel().tolist() == array.ravel().tolist()
    assert (
        data.y_train.dtype == np.int64 and data.scale_pixels("float64").x_test.dtype == np.float64
    )


@pytest.mark.parametrize("form", ["npz", "idx", "idx.gz", "text", "pickle 0", "zipped pickle"])
@pytest.mark.parametrize(
    ("fraction", "cause"), [(0, "empty"), (0.4, "truncated"), (0.9, "truncated")]
)
def test_truncated_and_empty_files_are_reported(tmp_path, arrays, form, fraction, cause):
    path = WRITERS[form](tmp_path, arrays)
    file = max(path.iterdir()) if path.is_dir() else path
    file.write_bytes(file.read_bytes()[: int(fraction * file.stat().st_size)])
    with pytest.raises(UserError, match=f"{file.name}.*{cause}"):
        load_dataset(str(path))


@pytest.mark.parametrize("form", ["npz", "idx.gz", "text", "pickle 0", "pickle 5", "zipped pickle"])
def test_corruption_gives_data_or_a_user_error(tmp_path, arrays, rng, form):
    path = WRITERS[form](tmp_path, arrays)
    file, refused = max(path.iterdir()) if path.is_dir() else path, 0
    clean = file.read_bytes()
    for _ in range(150):
        damaged = bytearray(clean)
        damaged[rng.integers(len(clean))] = rng.integers(256)
        file.write_bytes(damaged)
        try:
            load_dataset(str(path))
        except UserError:
            refused += 1
    assert refused > 30


@pytest.mark.parametrize(
    ("index", "value", "cause"),
    [
        (0, np.zeros((6, 2, 8)), "not square"),
        (0, np.zeros((6, 4, 4, 3)), "not square and greyscale"),
        (0, np.zeros((6, 49)), "49 pixels"),
        (0, np.full((6, 4), np.nan), "NaN"),
        (1, np.zeros(5), "6 training images but 5 labels"),
        (1, np.full(6, 0.5), "integers"),
        (3, np.array(list("abcd")), "text labels"),
    ],
)
def test_invalid_arrays_are_reported(tmp_path, arrays, index, value, cause):
    arrays[index] = value
    with pytest.raises(UserError, match=cause):
        load_dataset(str(write_npz(tmp_path, arrays)))


def test_format_is_detected_from_content(tmp_path, arrays):
    assert (
        len(load_dataset(str(write_npz(tmp_path, arrays).rename(tmp_path / "d.pkl"))).y_test) == 4
    )
    (tmp_path / "d.npz").write_text("<html>Not found</html>")
    with pytest.raises(UserError, match="a web page"):
        load_dataset(str(tmp_path / "d.npz"))


def test_reading_runs_no_code(tmp_path, arrays):
    marker = tmp_path / "ran"

    class Payload:
        def __reduce__(self):
            return open, (str(marker), "w")

    (tmp_path / "d.pkl").write_bytes(pickle.dumps({"X": Payload()}))
    for path in (tmp_path / "d.pkl", write_npz(tmp_path, [np.array([Payload()]), *arrays[1:]])):
        with pytest.raises(UserError, match="pickle"):
            load_dataset(str(path))
    assert not marker.exists()


@pytest.mark.parametrize(
    "form", ["npz", "idx.gz", "text", "pickle 0", "zipped pickle", "csv", "hdf5", "libsvm"]
)
def test_data_past_the_limit_is_refused(tmp_path, arrays, monkeypatch, form):
    for limit in ("MAX_ARRAY_BYTES", "MAX_TEXT_BYTES"):
        monkeypatch.setattr(streams, limit, 5)
    with pytest.raises(UserError, match="more than the limit"):
        load_dataset(str(WRITERS[form](tmp_path, arrays)))


def test_subset_of_a_sorted_file_has_every_class(real_file):
    assert (
        len(set(load_dataset(str(real_file("usps.pkl.zip"))).select_training_rows(1000).y_train))
        == 10
    )


def test_the_bundled_part_is_the_start_of_mnist(mnist, full_mnist):
    for key in KEYS:
        assert np.array_equal(
            getattr(mnist, key), getattr(full_mnist.select_training_rows(1000), key)
        )


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_image_directories(tmp_path, rng, mode):
    images = rng.integers(0, 256, (4, 5, 5), np.uint8)
    for image, name in zip(images, ("train/a/1", "train/b/1", "test/a/1", "test/b/1"), strict=True):
        (tmp_path / name).parent.mkdir(parents=True)
        Image.fromarray(image).convert(mode).save(tmp_path / f"{name}.png")
    (tmp_path / "train/a/Thumbs.db").write_text("x")
    data = load_dataset(str(tmp_path))
    np.testing.assert_allclose(np.r_[data.x_train, data.x_test], images.reshape(4, -1), atol=1e-3)
    assert data.y_test.tolist() == ["a", "b"]
    Image.new(mode, (6, 5)).save(tmp_path / "train/b/2.png")
    with pytest.raises(UserError, match=r"2\.png: it is 6 x 5"):
        load_dataset(str(tmp_path))


def test_two_datasets_in_one_directory_are_ambiguous(tmp_path, arrays):
    write_nested_idx(tmp_path, arrays)
    (tmp_path / "Fashion/raw").mkdir(parents=True)
    write_idx(tmp_path / "Fashion/raw", arrays)
    with pytest.raises(UserError, match="could both be"):
        load_dataset(str(tmp_path))


def test_a_directory_named_like_a_data_set(tmp_path, arrays, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "MNIST").mkdir()
    write_idx(tmp_path / "MNIST", arrays)
    assert len(load_dataset("MNIST").y_train) == 6


def test_subset_of_sorted_blocks_is_stratified(tmp_path):
    labels = np.tile(np.arange(10).repeat(300), 2)
    data = load_dataset(
        str(write_npz(tmp_path, [labels[:, None], labels] * 2))
    ).select_training_rows(500)
    assert np.bincount(data.y_train).tolist() == [50] * 10
    assert np.array_equal(data.x_train[:, 0], data.y_train)


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.slow
def test_oversized_declarations_are_rejected_within_one_gibibyte(tmp_path):
    huge = struct.pack("<Q", 2**34)
    files = {
        "memo.pkl": b"\x80\x04}r\x00\x00\x00\x08.",
        "bytearray.pkl": b"\x80\x05\x96" + huge,
        "lists.pkl": gzip.compress(b"\x80\x02" + b"]" * 2**26, 1),
        "lines/train.csv": gzip.compress(b"\n" * 2**27, 1),
        "lines/test.csv": b"1,2",
        "cells/train.csv": gzip.compress(b"0," * (2**26 + 9), 1),
        "cells/test.csv": b"1,2",
        "wide/usps": b"1 2000000000:1",
        "wide/usps.t": b"1 1:1",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    with pytest.importorskip("h5py").File(tmp_path / "empty.h5", "w") as file:
        for key in KEYS:
            file.create_dataset(key, (2**20, 2**20), "u1", chunks=True)
    code = """import os, resource, tp_common.datasets as d
for name in os.listdir():
    try:
        d.load_dataset(name)
    except ValueError as error:
        print("fits in memory" not in str(error))
print(int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) < 2**20)"""
    assert run_python("-c", code, cwd=tmp_path).stdout.split() == ["True"] * 8


def test_numbered_headers_say_which_columns_are_pixels_and_in_which_order(tmp_path):
    for part in ("train", "test"):
        rows = "pixel10,note,pixel2,label,pixel11,pixel1\n3,a,2,7,4,1\n7,b,6,8,8,5\n"
        (tmp_path / f"{part}.csv").write_text(rows)
    data = load_dataset(str(tmp_path))
    assert data.x_train.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]] and list(data.y_train) == [7, 8]


def test_the_one_header_without_a_number_names_the_label(tmp_path):
    for part in ("train", "test"):
        (tmp_path / f"{part}.csv").write_text("p0,p1,p2,p3,character\n1,2,3,4,7\n5,6,7,8,9\n")
    data = load_dataset(str(tmp_path))
    assert data.x_train.tolist() == [[1, 2, 3, 4], [5, 6, 7, 8]] and list(data.y_train) == [7, 9]


@pytest.mark.parametrize(
    ("suffix", "white"),
    [
        ("png", np.uint16(65535)),
        ("tif", np.uint16(65535)),
        ("pgm", np.uint16(65535)),
        ("tif", np.float32(1)),
    ],
)
def test_each_image_is_scaled_by_its_own_bit_depth(tmp_path, rng, suffix, white):
    from PIL import Image

    images = rng.integers(256, size=(12, 4, 4), dtype=np.uint8)
    for split in ("train", "test"):
        for index, image in enumerate(images):
            (directory := tmp_path / split / str(index // 6)).mkdir(parents=True, exist_ok=True)
            pixels = image if index % 3 else (image / 255 * white).astype(white.dtype)
            Image.fromarray(pixels).save(directory / f"{index:02}.{suffix}")
    np.testing.assert_allclose(
        load_dataset(str(tmp_path)).x_train, images.reshape(12, 16), atol=0.01
    )


@pytest.mark.parametrize("corner", [[0], [0] * 99 + [7], [0.25, 0.5], range(256)])
@pytest.mark.parametrize("labels", [[0, 1, 2], ["cat", "dog"]])
def test_label_in_the_last_column_without_a_header_is_reported(tmp_path, rng, corner, labels):
    rows = zip(
        np.resize(corner, 300),
        rng.integers(256, size=(300, 3)),
        np.resize(labels, 300),
        strict=True,
    )
    text = "".join(f"{first},{a},{b},{c},{label}\n" for first, (a, b, c), label in rows)
    for split in ("train", "test"):
        (tmp_path / f"{split}.csv").write_text(text)
    with pytest.raises(UserError, match="label column is the first, but only the last"):
        load_dataset(str(tmp_path))
