import gzip
import hashlib
import io
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from gafs.data import load
from gafs.data.datasets import downloads
from gafs.exceptions import InvalidInputError

RNG = np.random.default_rng(0)
IMAGES, LABELS = RNG.integers(0, 256, (12, 8, 8), dtype=np.uint8), np.arange(12, dtype=np.uint8) % 3


def encode_idx(array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    return gzip.compress(header + array.tobytes())


def encode_image(pixels, image_format):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, image_format)
    return file.getvalue()


def encode_zip(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (Path(directory) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(directory) / name).write_bytes(content)


IDX_FILES = {
    f"{split}-{stem}-ubyte.gz": encode_idx(array[rows])
    for split, rows in [("train", slice(9)), ("t10k", slice(9, None))]
    for stem, array in [("images-idx3", IMAGES), ("labels-idx1", LABELS)]
}
COLOUR_IMAGES = np.stack([IMAGES, IMAGES // 2, IMAGES // 3], axis=-1)
DATASET_FILES = {
    "mnist": IDX_FILES,
    "fashion-mnist": IDX_FILES,
    "devanagari": {
        "DevanagariHandwrittenCharacterDataset.zip": encode_zip(
            {"Set/Train/character_1_ka/1.png": encode_image(IMAGES[0], "PNG")}
            | {
                f"Set/{'Train' if i < 9 else 'Test'}/digit_{i % 3}/{i}.png": encode_image(
                    IMAGES[i], "PNG"
                )
                for i in range(12)
            }
        )
    },
    "gtsrb": {
        "GTSRB_Final_Training_Images.zip": encode_zip(
            {
                f"GTSRB/Final_Training/Images/{i % 3:05}/{i // 6:05}_{i:05}.ppm": encode_image(
                    COLOUR_IMAGES[i], "PPM"
                )
                for i in range(9)
            }
        ),
        "GTSRB_Final_Test_Images.zip": encode_zip(
            {
                f"GTSRB/Final_Test/Images/{i:05}.ppm": encode_image(COLOUR_IMAGES[9 + i], "PPM")
                for i in range(3)
            }
        ),
        "GTSRB_Final_Test_GT.zip": encode_zip(
            {"GT-final_test.csv": "Filename;ClassId\n00002.ppm;2\n00000.ppm;0\n00001.ppm;1\n"}
        ),
    },
}


@pytest.fixture
def server_url(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as http_server:
        threading.Thread(target=http_server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{http_server.server_port}/"
        http_server.shutdown()


@pytest.mark.parametrize("name", DATASET_FILES)
def test_named_dataset_is_downloaded_once(name, server_url, monkeypatch):
    write_files("site", DATASET_FILES[name])
    checksums = {
        file: hashlib.md5(DATASET_FILES[name][file]).hexdigest()
        for file in downloads.DOWNLOADS[name][1]
    }
    monkeypatch.setitem(downloads.DOWNLOADS, name, (server_url, checksums))
    dataset = load(name)
    assert (len(dataset.y), dataset.test.y.tolist()) == (9, [0, 1, 2])
    assert (dataset.groups is not None) == (name == "gtsrb")
    Path("site").rename("gone")
    assert (load(name).X == dataset.X).all()


@pytest.mark.parametrize("site", [{}, IDX_FILES], ids=["unreachable", "altered"])
def test_failed_download_error_names_cache_directory(site, server_url, monkeypatch):
    write_files("site", site)
    monkeypatch.setitem(downloads.DOWNLOADS, "mnist", (server_url, downloads.DOWNLOADS["mnist"][1]))
    with pytest.raises(InvalidInputError, match=r"put them in .*cache.mnist"):
        load("mnist")


def test_idx_and_label_first_csv_preserve_image_shape():
    write_files("idx", IDX_FILES)
    rows = np.column_stack([LABELS, IMAGES.reshape(12, -1)])
    Path("csv").mkdir()
    for name, split in [("train", rows[:9]), ("test", rows[9:])]:
        np.savetxt(f"csv/{name}.csv", split, fmt="%d", delimiter=",")
    for dataset in map(load, ["idx", "csv"]):
        assert dataset.image_shape == (8, 8) and (dataset.y == LABELS[:9]).all()
        assert (np.vstack([dataset.X, dataset.test.X]) == IMAGES.reshape(12, -1)).all()


def test_images_are_resized_and_labelled_by_directory():
    sizes = {"cat/a.png": (8, 8), "cat/b.jpg": (50, 20), "train/c.PNG": (200, 300)}
    write_files(
        "pets",
        {name: encode_image(np.full(size, 90, np.uint8), "PNG") for name, size in sizes.items()},
    )
    write_files("pets", {"cat/notes.txt": b"", "cat/._a.png": b"junk"})
    dataset = load("pets")
    assert (dataset.image_shape, dataset.y.tolist()) == ((32, 32), ["cat", "cat", "train"])
    assert (dataset.X == 90).all()
    write_files("pets", {"cat/broken.png": b"junk"})
    with pytest.raises(InvalidInputError, match=r"broken\.png"):
        load("pets")


def test_colour_pixel_is_one_feature_in_search_and_prediction(run_cli, run_quick_search):
    images, y = RNG.integers(0, 100, (420, 4, 6, 3), dtype=np.uint8), np.arange(420) % 3
    images[np.arange(420), 2, 1, y] = 255
    np.savez("colour.npz", X=images, y=y)
    result = run_quick_search("colour.npz", "--out", "run")
    assert (result["n_features_in"], result["indices"], result["names"]) == (24, [13], ["r2c1"])
    write_files(
        "new", {"blue.png": encode_image(images[2].repeat(5, axis=0).repeat(5, axis=1), "PNG")}
    )
    table = pd.read_csv(io.StringIO(run_cli("apply", "run", "new", "--predict", "--top", 2).out))
    assert (table.file[0], table.prediction[0]) == ("blue.png", 2)
    assert table.probability[0] > table.probability_2[0]
    assert run_cli("apply", "run", "new/blue.png").out.startswith("file,r2c1.0,r2c1.1,r2c1.2\n")


def test_search_scores_on_predefined_validation_set(run_quick_search):
    X, y = RNG.normal(size=(300, 5)), np.arange(300) % 2
    X[:, 1] += 2 * y
    X[:200, 0] += 9 * y[:200]  # x0 separates the classes in the training rows only
    splits = {"train": slice(200), "valid": slice(200, 280), "test": slice(280, None)}
    np.savez(
        "v.npz",
        **{f"{k}_{p}": a[rows] for p, rows in splits.items() for k, a in [("x", X), ("y", y)]},
    )
    result = run_quick_search("v.npz", "--features", 1, "--generations", 3)
    assert result["indices"] == [1] and sum(result["data"]["class_counts"]["validation"]) == 80


def test_npz_groups_prevent_leakage_across_splits(run_quick_search):
    group_ids = np.repeat(np.arange(120), 5)
    X, y = RNG.normal(size=(120, 4))[group_ids], RNG.integers(0, 2, 120)[group_ids]
    np.savez("signs.npz", x_train=X, y_train=y, groups_train=group_ids)
    result = run_quick_search("signs.npz", "--evaluator", "sklearn.tree:DecisionTreeClassifier")
    assert min(result["fe"], result["test"]["fe"]) > 20  # leakage would give an error of 0
