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

CONNECT_SECONDS = 10
STALL_SECONDS = 30  # the longest wait for a download's next bytes
TRIES = 3  # of each address


@dataclass(frozen=True)
class Source:
    """One file of a built-in data set, and the places where it can be found."""

    name: str  # its path under HARNESS_DATA, HARNESS_MIRROR and the cache
    # The hash is of the content after unpacking and with LF line ends, because copies of the
    # same data differ in their compression and their line ends.
    sha256: str
    urls: tuple[str, ...]
    system_copy: Path | None = None  # where a package of the operating system installs it


def local_copy(source: Source) -> Path | None:
    """Find the file under HARNESS_DATA, in the cache or in a system package, in that order."""
    candidates = []
    data_folder = os.environ.get("HARNESS_DATA")
    if data_folder:
        candidates.append(Path(data_folder, source.name))
    candidates.append(folders.cache("data") / source.name)
    if source.system_copy:
        candidates.append(source.system_copy)
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    return None


def fetch(source: Source, *, offline: bool) -> bytes:
    """Return the file's content, checked against its hash. Download it if there is no copy here."""
    copy = local_copy(source)
    if copy:
        return _checked(source, copy, str(copy), "Replace it with the original, or delete it.")
    if offline:
        raise _unavailable(source, "--offline forbids a download")

    mirror = os.environ.get("HARNESS_MIRROR")
    urls = (f"{mirror.rstrip('/')}/{source.name}",) if mirror else source.urls
    # If every address fails, a wrong hash is reported in preference to a failed connection.
    problem: Exception | None = None
    for url in urls:
        try:
            return _download_with_retries(source, url, folders.cache("data") / source.name)
        except InputError as error:
            problem = error
        except (OSError, ValueError) as error:
            if problem is None:
                problem = _unavailable(source, f"the download failed ({_cause(error)})")
    assert problem is not None
    raise problem


def _download_with_retries(source: Source, url: str, cached: Path) -> bytes:
    """Start again after a stall or a lost connection. A server's refusal would only come again."""
    from requests import exceptions

    for _ in range(TRIES - 1):
        try:
            return _download(source, url, cached)
        except exceptions.ConnectTimeout:
            raise  # a firewall that drops everything, most likely
        except (exceptions.ConnectionError, exceptions.Timeout, exceptions.ChunkedEncodingError):
            continue
    return _download(source, url, cached)


def _download(source: Source, url: str, cached: Path) -> bytes:
    """The file enters the cache only once it is complete and its hash is right."""
    import pooch

    print(f"Downloading {source.name}", file=sys.stderr)
    cached.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cached.parent) as folder:
        partial = Path(folder, cached.name)
        timeouts = (CONNECT_SECONDS, STALL_SECONDS)
        download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=timeouts)
        download(url, str(partial), None)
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
        content = raw  # a damaged archive is reported below, as a wrong hash
    sha256 = hashlib.sha256(content).hexdigest()
    if sha256 != source.sha256:
        raise InputError(
            f"{place} has the wrong hash: "
            f"SHA-256 {sha256[:12]}…, not {source.sha256[:12]}…. {remedy}"
        )
    return content


def _cause(error: Exception) -> str:
    """Say in a few words why a download failed.

    The address is left out: a mirror's may hold a password, and this text goes into the record.
    """
    response = getattr(error, "response", None)
    if response is not None:
        return f"HTTP {response.status_code}"
    return getattr(error, "strerror", "") or type(error).__name__


def _unavailable(source: Source, cause: str) -> Unavailable:
    return Unavailable(
        f"no data: {source.name} is not on this machine, and {cause}. "
        f"Save {source.urls[0]} as DIR/{source.name}, and set HARNESS_DATA=DIR."
    )
