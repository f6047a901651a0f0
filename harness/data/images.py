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

# Pillow reads more formats than these, but for EPS it would run Ghostscript.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
GREY_MODES = ("1", "L", "I", "F")  # how the names of Pillow's modes without colour start
Shape = tuple[int, ...]  # height, width, channels


def is_image(file: Path) -> bool:
    """Tell whether the file's name ends as an image's does."""
    return file.suffix.lower() in SUFFIXES


def visible_files(folder: Path) -> list[Path]:
    """List the files at any depth, sorted, without hidden ones and macOS's metadata."""
    files = []
    for file in folder.rglob("*"):
        parts = file.relative_to(folder).parts
        is_hidden = any(part.startswith((".", "__MACOSX")) for part in parts)
        if file.is_file() and not is_hidden:
            files.append(file)
    return sorted(files)


def examples_from_folders(folders: Sequence[Path], data: Data) -> Examples:
    """Read images, each labelled with its sub-folder's name. A second folder is the test set."""
    files = []
    labels = []
    image_counts = []
    for folder in folders:
        images = class_images(folder)
        files += images
        labels += [tidy(file.relative_to(folder).parts[0]) for file in images]
        image_counts.append(len(images))
    shape = _common_shape(files, data)

    notes = []
    left_out = sum(len(visible_files(folder)) for folder in folders) - len(files)
    if left_out > 0:
        notes.append(f"left out {left_out} file(s) that are not images in a class's folder")
    test_rows = image_counts[1] if len(folders) > 1 else 0
    return Examples(
        read_images(files, shape), np.array(labels), test_rows=test_rows, notes=tuple(notes)
    )


def _common_shape(files: Sequence[Path], data: Data) -> Shape:
    """The shape to read every image at: as the task sets it, or else as the files have it."""
    if data.image_size and data.channels:
        return (*data.image_size, data.channels)
    shapes = image_shapes(files)
    sizes = list(dict.fromkeys(shape[:2] for shape in shapes))
    if not data.image_size and len(sizes) > 1:
        raise InputError(
            f"the images differ in size, as {sizes[0]} and {sizes[1]} do. "
            "Set data.image_size = [height, width]."
        )
    height, width = data.image_size or sizes[0]
    channels = data.channels or max(shape[2] for shape in shapes)
    return height, width, channels


def class_images(folder: Path) -> list[Path]:
    """List the images in the folder's sub-folders. One directly in the folder has no class."""
    files = [file for file in visible_files(folder) if is_image(file) and file.parent != folder]
    if not files:
        raise InputError(
            f"{folder.name} has no images in sub-folders. Give each class a sub-folder of its own."
        )
    return files


def image_shapes(files: Sequence[Path]) -> Counter[Shape]:
    """Count the images of each shape. Only the files' headers are read."""
    shapes = Counter[Shape]()
    for file in files:
        with _opened(file) as image:
            channels = 1 if image.mode.startswith(GREY_MODES) else 3
            shapes[image.height, image.width, channels] += 1
    return shapes


def read_images(files: Sequence[Path], shape: Shape) -> Array:
    """Read the images into one NHWC array of bytes, each converted and resized to `shape`."""
    bytes_as_float32 = len(files) * np.prod(shape, dtype=float) * 4
    if bytes_as_float32 > MAX_UNPACKED_BYTES:
        raise InputError(
            f"the images unpack to over {MAX_UNPACKED_BYTES // 2**30} GB, the limit. "
            "Lower data.image_size."
        )
    with ThreadPoolExecutor() as pool:
        images = list(pool.map(lambda file: _pixels(file, shape), files))
    return np.stack(images)


def _pixels(file: Path, shape: Shape) -> Array:
    height, width, channels = shape
    with _opened(file) as opened:
        # Let a large JPEG decode at a fraction of its size, but no less than twice the size needed.
        draft_side = 2 * max(height, width)
        opened.draft(None, (draft_side, draft_side))
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I"):
            # Keep the high byte of 16-bit pixels. Pillow's conversion would clip them at 255.
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if image.has_transparency_data:
            background = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(background, image.convert("RGBA"))
        image = image.convert("L" if channels == 1 else "RGB")
        image = image.resize((width, height))
        return np.asarray(image).reshape(shape)


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(file, formats=FORMATS) as image:
            yield image
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{file} is not a whole image ({error}). Mend it, or take it out."
        ) from None
