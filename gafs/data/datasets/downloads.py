"""Download and caching of published datasets."""

import os
from pathlib import Path

from gafs.exceptions import InvalidInputError, reject_invalid_input

# name: (base URL, {file name: MD5 checksum, or None if unpublished})
DOWNLOADS: dict[str, tuple[str, dict[str, str | None]]] = {
    "mnist": (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        {
            "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
        },
    ),
    "fashion-mnist": (
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
        {
            "train-images-idx3-ubyte.gz": "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "train-labels-idx1-ubyte.gz": "25c81989df183df01b3e8a0aad5dffbe",
            "t10k-images-idx3-ubyte.gz": "bef4ecab320f06d8554ea6380940ec79",
            "t10k-labels-idx1-ubyte.gz": "bb300cfdad3c16e7a12a480ee83cd310",
        },
    ),
    "devanagari": (
        "https://archive.ics.uci.edu/ml/machine-learning-databases/00389/",
        {"DevanagariHandwrittenCharacterDataset.zip": None},
    ),
    "gtsrb": (
        "https://sid.erda.dk/public/archives/daaeac0d7ce1152aea9b61d9f1e19370/",
        {
            "GTSRB_Final_Training_Images.zip": "f33fd80ac59bff73c82d25ab499e03a3",
            "GTSRB_Final_Test_Images.zip": "c7e4e6327067d32654124b0fe9e82185",
            "GTSRB_Final_Test_GT.zip": "fe31e9c9270bbcd7b84b7f21a9d9d9e5",
        },
    ),
}


def fetch_dataset(name: str) -> list[Path]:
    """Return the paths of the files of dataset `name`, downloading those that are not cached."""
    import pooch

    url, checksums = DOWNLOADS[name]
    directory = Path(os.environ.get("GAFS_DATA") or pooch.os_cache("gafs")) / name
    for file, md5 in checksums.items():
        try:
            if not (directory / file).exists():
                with reject_invalid_input():
                    pooch.retrieve(url + file, md5 and f"md5:{md5}", fname=file, path=directory)
        except (OSError, InvalidInputError) as error:
            cause = type(error).__name__ if isinstance(error, OSError) else "checksum mismatch"
            raise InvalidInputError(
                f"cannot download {file} ({cause}). Get {', '.join(checksums)} from {url} "
                f"and put them in {directory}"
            ) from None
    return [directory / file for file in checksums]
