"""Takes a table out of a compressed file or an archive, in memory."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath

from harness.data import arrays
from harness.errors import InputError, first_few

_DECOMPRESSORS: dict[str, Callable[[Path], io.BufferedIOBase]] = {
    ".gz": gzip.GzipFile,
    ".tgz": gzip.GzipFile,
    ".bz2": bz2.BZ2File,
    ".xz": lzma.LZMAFile,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
# Hidden files, such as macOS's metadata, and the documents that are packed beside a table.
_NOT_TABLES = (".", "readme", "license", "licence")


def unpack(path: Path) -> tuple[str, bytes]:
    """Return the ending and the content of the table in a file, which need not be packed."""
    ending = path.suffix.lower()
    if ending not in (*_DECOMPRESSORS, ".zip", ".tar"):
        return ending, path.read_bytes()
    try:
        if ending == ".zip":
            return _from_zip(path)
        if ending == ".tar":
            return _from_tar(path.read_bytes(), path.name)
        content = _decompress(path)
        inner_ending = Path(path.stem).suffix.lower()
        if ending == ".tgz" or inner_ending == ".tar":
            return _from_tar(content, path.name)
        return inner_ending, content
    except (*_DAMAGE, RuntimeError) as error:  # the last is zipfile's, for a password
        raise InputError(f"{path.name} cannot be unpacked ({error}).") from None


def _decompress(path: Path) -> bytes:
    with _DECOMPRESSORS[path.suffix.lower()](path) as stream:
        # These formats state no size. Seeking measures it, and keeps nothing in memory.
        arrays.refuse_oversized(stream.seek(arrays.MAX_UNPACKED_BYTES + 1), path.name)
        stream.seek(0)
        return stream.read()


def _from_zip(path: Path) -> tuple[str, bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        name = _only_table(files, path.name)
        arrays.refuse_oversized(archive.getinfo(name).file_size, path.name)
        return PurePosixPath(name).suffix.lower(), archive.read(name)


def _from_tar(content: bytes, place: str) -> tuple[str, bytes]:
    with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
        files = {member.name: member for member in archive if member.isfile()}
        name = _only_table(files, place)
        arrays.refuse_oversized(files[name].size, place)  # a sparse file outgrows its archive
        file = archive.extractfile(files[name])
        assert file is not None
        return PurePosixPath(name).suffix.lower(), file.read()


def _only_table(files: Iterable[str], place: str) -> str:
    tables = [
        name for name in files if not PurePosixPath(name).name.lower().startswith(_NOT_TABLES)
    ]
    if not tables:
        raise InputError(f"{place} holds no table.")
    if len(tables) > 1:
        raise InputError(
            f"{place} holds {len(tables):,} files ({first_few(tables)}), not one table. "
            "Unpack it, and name the file or the folder to read."
        )
    return tables[0]
