"""Finds the built-in tasks' data files on this machine, or fetches them."""

import gzip
import hashlib
import os
import sys
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path

from harness import folders
from harness.errors import InputError, Unavailable

TIMEOUT_SECONDS = 4


@dataclass(frozen=True)
class Source:
    name: str  # its place under HARNESS_DATA, HARNESS_MIRROR and the cache
    sha256: str  # of the content, unpacked and with LF line ends: equal copies differ in both
    urls: tuple[str, ...]
    system_copy: Path | None = None


def local_copy(source: Source) -> Path | None:
    given = Path(folder, source.name) if (folder := os.environ.get("HARNESS_DATA")) else None
    copies = (given, folders.cache("data") / source.name, source.system_copy)
    return next((copy for copy in copies if copy and copy.is_file()), None)


def fetch(source: Source, *, offline: bool) -> bytes:
    """The file's content, checked against its hash."""
    if copy := local_copy(source):
        return _checked(source, copy, str(copy), "Replace it with the original, or delete it.")
    if offline:
        raise _unavailable(source, "--offline forbids a download")

    mirror = os.environ.get("HARNESS_MIRROR")
    problem: Exception | None = None
    for url in [f"{mirror.rstrip('/')}/{source.name}"] if mirror else source.urls:
        try:
            return _download(source, url, folders.cache("data") / source.name)
        except InputError as error:
            problem = error
        except (OSError, ValueError) as error:
            problem = problem or _unavailable(source, f"the download failed ({_cause(error)})")
    assert problem is not None
    raise problem


def _download(source: Source, url: str, cached: Path) -> bytes:
    import pooch

    print(f"Downloading {source.name}", file=sys.stderr)
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        partial = Path(folder, cached.name)
        pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=TIMEOUT_SECONDS)(
            url, str(partial), None
        )
        content = _checked(
            source, partial, f"the download of {source.name}", "Check HARNESS_MIRROR, or try again."
        )
        partial.replace(cached)
    return content


def _checked(source: Source, file: Path, place: str, remedy: str) -> bytes:
    raw = file.read_bytes()
    try:
        content = gzip.decompress(raw) if file.suffix == ".gz" else raw.replace(b"\r\n", b"\n")
    except (OSError, EOFError, zlib.error):
        content = raw
    if (found := hashlib.sha256(content).hexdigest()) != source.sha256:
        raise InputError(
            f"{place} has the wrong hash: SHA-256 {found[:12]}…, not {source.sha256[:12]}…. {remedy}"
        )
    return content


def _cause(error: Exception) -> str:
    """Short, and without the address: a mirror's may hold a password, and the reason goes into the record."""
    response = getattr(error, "response", None)
    return (
        f"HTTP {response.status_code}"
        if response is not None
        else getattr(error, "strerror", "") or type(error).__name__
    )


def _unavailable(source: Source, cause: str) -> Unavailable:
    return Unavailable(
        f"no data: {source.name} is not on this machine, and {cause}. "
        f"Save {source.urls[0]} as DIR/{source.name}, and set HARNESS_DATA=DIR."
    )
