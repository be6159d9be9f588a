"""Reader of image files, and of directories with one subdirectory per class."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from gafs.data.dataset import Dataset
from gafs.data.tabular.ids import NUMBERED_NAME, group_by_stem
from gafs.exceptions import InvalidInputError, reject_invalid_input
from gafs.utils.limits import check_shape

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
FORMATS = ["PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP"]  # excludes EPS, which executes code
DEFAULT_SIDE, MAX_NATIVE_SIDE = 32, 128

Opener = Callable[[Any], IO[bytes]]


def read_image_directory(
    directory: Path, size: int | None, shape: tuple[int, ...] | None, is_high_bit_depth: bool | None
) -> Dataset:
    """Read the images in `directory`, labelled by subdirectory if every image is in one."""
    paths = sorted(path for path in directory.rglob("*") if path.suffix.lower() in SUFFIXES)
    names = [path.relative_to(directory) for path in paths]
    names = [name for name in names if not any(part.startswith(".") for part in name.parts)]
    if not names:
        raise InvalidInputError("the directory has no IDX files, no train.csv and no images")
    dataset = read_images([directory / name for name in names], size, shape, is_high_bit_depth)
    dataset.subjects = pd.DataFrame({"file": [name.as_posix() for name in names]})
    if all(len(name.parts) > 1 for name in names):
        assign_labels(dataset, [name.parts[0] for name in names], names)
    return dataset


def assign_labels(dataset: Dataset, labels: Sequence[str], names: Sequence[PurePath]) -> None:
    """Set `dataset.y` to `labels`, and group the rows whose file `names` are numbered frames."""
    class_count = len(set(labels))
    is_numeric = all(map(str.isdecimal, labels)) and class_count == len(set(map(int, labels)))
    dataset.y = np.array(labels).astype(int if is_numeric else str)
    if all(NUMBERED_NAME.fullmatch(name.stem) for name in names):
        # Include the directory, since equal stems in two directories are different sequences.
        groups = group_by_stem([name.with_suffix("").as_posix() for name in names], class_count)
        if groups is not None:
            dataset.groups, dataset.grouped_by = groups, "the stem of each image's name"


def read_images(
    sources: Sequence[Any],
    size: int | None = None,
    shape: tuple[int, ...] | None = None,
    is_high_bit_depth: bool | None = None,
    opener: Opener = lambda path: path.open("rb"),
) -> Dataset:
    """Read `sources`, resized to `shape` or else to `size` × `size`.

    With neither, small images of equal size are not resized, and others become 32 × 32.
    `is_high_bit_depth` selects the 16-bit or the 8-bit scale. By default, the 16-bit scale is
    used if any image has more than 8 bits per channel.
    """

    def map_images(function: Callable[[Image.Image], Any]) -> Iterator[Any]:
        for source in sources:
            context = f"cannot read the image {source}"
            try:
                with reject_invalid_input(context), opener(source) as file:
                    result = function(Image.open(file, formats=FORMATS))
            except (OSError, SyntaxError, Image.DecompressionBombError) as error:
                raise InvalidInputError(f"{context}: {error}") from None
            yield result

    output_size = (shape[1], shape[0]) if shape else (size, size) if size else None
    if output_size is None:
        sizes = set(map_images(lambda image: image.size))
        is_native = len(sizes) == 1 and max(max(sizes)) <= MAX_NATIVE_SIDE
        output_size = max(sizes) if is_native else (DEFAULT_SIDE, DEFAULT_SIDE)
    check_shape(len(sources), 3 * output_size[0] * output_size[1], dense=True)
    mode = "L" if shape and len(shape) == 2 else "RGB"
    arrays = list(map_images(lambda image: _decode_pixels(image, output_size, mode)))
    if is_high_bit_depth is None:
        is_high_bit_depth = any(array.dtype != np.uint8 for array in arrays)
    pixels = np.stack([_convert_bit_depth(array, is_high_bit_depth) for array in arrays])
    if shape is None and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0].copy()
    return replace(Dataset.from_array(pixels), is_high_bit_depth=is_high_bit_depth)


def _convert_bit_depth(pixels: np.ndarray, is_high_bit_depth: bool) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels * np.float32(257) if is_high_bit_depth else pixels
    return pixels if is_high_bit_depth else (pixels // 256).clip(0, 255).astype(np.uint8)


def _decode_pixels(image: Image.Image, size: tuple[int, int], mode: str) -> np.ndarray:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Image.convert would clip these modes to 8 bits
        image = Image.fromarray(np.asarray(image, dtype=np.float32))
        grayscale = np.asarray(image.resize(size, Image.Resampling.BILINEAR))
        return grayscale if mode == "L" else grayscale[..., None].repeat(3, axis=2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.asarray(image.convert(mode).resize(size, Image.Resampling.BILINEAR))
