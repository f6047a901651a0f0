"""Reads image files, and folders of them with a sub-folder for each class."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from harness.data.arrays import MAX_UNPACKED_BYTES
from harness.data.examples import Examples
from harness.data.tables.raw import tidy
from harness.errors import InputError
from harness.task.schema import Data
from harness.worker import Array

FORMATS = (
    "PNG",
    "JPEG",
    "BMP",
    "GIF",
    "TIFF",
    "WEBP",
    "PPM",
)  # not all of Pillow's: for EPS it runs Ghostscript
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
Shape = tuple[int, ...]


def is_image(file: Path) -> bool:
    return file.suffix.lower() in SUFFIXES


def visible_files(folder: Path) -> list[Path]:
    files = (file for file in folder.rglob("*") if file.is_file())
    return sorted(
        file
        for file in files
        if not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
    )


def examples_from_folders(folders: Sequence[Path], data: Data) -> Examples:
    """A second folder is the test set."""
    parts = [
        {file: tidy(file.relative_to(folder).parts[0]) for file in class_images(folder)}
        for folder in folders
    ]
    files, labels = (
        [file for part in parts for file in part],
        [label for part in parts for label in part.values()],
    )
    shapes = {} if data.image_size and data.channels else image_shapes(files)
    if not data.image_size and len(sizes := list(dict.fromkeys(shape[:2] for shape in shapes))) > 1:
        raise InputError(
            f"the images differ in size, as {sizes[0]} and {sizes[1]} do. Set data.image_size = [height, width]."
        )
    shape = (
        *(data.image_size or next(iter(shapes))[:2]),
        data.channels or max(shape[2] for shape in shapes),
    )
    others = sum(len(visible_files(folder)) for folder in folders) - len(files)
    notes = (f"left out {others} file(s) that are not images in a class's folder",) * (others > 0)
    return Examples(
        read_images(files, shape),
        np.array(labels),
        test_rows=len(parts[1]) if parts[1:] else 0,
        notes=notes,
    )


def class_images(folder: Path) -> list[Path]:
    if files := [
        file for file in visible_files(folder) if is_image(file) and file.parent != folder
    ]:
        return files
    raise InputError(
        f"{folder.name} has no images in sub-folders. Give each class a sub-folder of its own."
    )


def image_shapes(files: Sequence[Path]) -> Counter[Shape]:
    """From the files' headers alone."""
    shapes = Counter[Shape]()
    for file in files:
        with _opened(file) as image:
            shapes[image.height, image.width, 1 if image.mode[0] in "1LIF" else 3] += 1
    return shapes


def read_images(files: Sequence[Path], shape: Shape) -> Array:
    if len(files) * np.prod(shape, dtype=float) * 4 > MAX_UNPACKED_BYTES:
        raise InputError(
            f"the images unpack to over {MAX_UNPACKED_BYTES // 2**30} GB, the limit. Lower data.image_size."
        )
    with ThreadPoolExecutor() as pool:
        return np.stack(list(pool.map(lambda file: _pixels(file, shape), files)))


def _pixels(file: Path, shape: Shape) -> Array:
    with _opened(file) as opened:
        opened.draft(
            None, (2 * max(shape[:2]),) * 2
        )  # a large JPEG decodes at a fraction of its size
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I"):  # converting 16 bits would clip them
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(
                Image.new("RGBA", image.size, "white"), image.convert("RGBA")
            )
        return np.asarray(
            image.convert("L" if shape[2] == 1 else "RGB").resize((shape[1], shape[0]))
        ).reshape(shape)


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=FORMATS) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{file} is not a whole image ({error}). Mend it, or take it out."
        ) from None
