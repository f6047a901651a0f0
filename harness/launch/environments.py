"""Finds a Python that can run a backend: the user's own if it can, or else one built with uv and cached."""

import ast
import hashlib
import importlib.metadata
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock, Timeout
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from uv import find_uv_bin

from harness import folders
from harness.errors import InputError, Unavailable
from harness.launch.manifests import Plugin
from harness.launch.processes import guarded

READY = "ready"  # written last, so an environment without this file is half built
PIP_TO_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}


def ready_python(plugin: Plugin) -> Path | None:
    if _suits_this_python(plugin) and all(map(_is_installed, plugin.requirements())):
        return Path(sys.executable)
    folder = _folder(plugin)
    return _python_in(folder) if (folder / READY).exists() and _python_in(folder).exists() else None


def ensure_python(plugin: Plugin, *, offline: bool) -> Path:
    if python := ready_python(plugin):
        return python
    if offline:
        raise Unavailable(
            f"not installed, and --offline forbids installing {packages_text(plugin)}. Run once without it."
        )
    folder = _folder(plugin)
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{folder}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        print(
            f"Waiting for another harness to build the environment for {plugin.name}",
            file=sys.stderr,
        )
        lock.acquire()
    try:
        if not ready_python(plugin):
            _build(plugin, folder)
    finally:
        lock.release()
    return _python_in(folder)


def installed_versions(python: Path, packages: list[str]) -> dict[str, str]:
    """What that Python has now, found without importing any of it."""
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    found = subprocess.run(
        [str(python), "-c", script, *packages], capture_output=True, text=True
    ).stdout.split()
    return dict(zip(packages, found, strict=False))


def packages_text(plugin: Plugin) -> str:
    return ", ".join(_packages(plugin))


def _packages(plugin: Plugin) -> list[str]:
    wanted = [
        *plugin.requirements(),
        *map(Requirement, [] if plugin.version else plugin.manifest.pins),
    ]
    lines = [str(requirement).split(";")[0] for requirement in wanted]
    return (
        lines if any(requirement.name == "numpy" for requirement in wanted) else [*lines, "numpy"]
    )


def _build(plugin: Plugin, folder: Path) -> None:
    print(
        f"Building the environment for {plugin.name}, once: {packages_text(plugin)}",
        file=sys.stderr,
    )
    shutil.rmtree(folder, ignore_errors=True)
    wanted = plugin.manifest.python
    if failure := _uv(
        "venv", "--python", sys.executable if _suits_this_python(plugin) else wanted, str(folder)
    ):
        raise Unavailable(
            f"{plugin.name} needs Python {wanted}, and none could be found or fetched ({failure}). Install one, with "
            "`uv python install`, conda or your system's packages, and put it on the PATH. "
            "The harness can stay on yours."
        )
    constraints = folder / "build-constraints.txt"
    constraints.write_text("\n".join(plugin.manifest.build_constraints))
    options = [
        "--python",
        str(_python_in(folder)),
        "--compile-bytecode",
        "--build-constraints",
        constraints.name,
    ]
    if failure := _uv("pip", "install", *options, *_packages(plugin), folder=folder):
        shutil.rmtree(folder, ignore_errors=True)
        if plugin.version and "No solution found" in failure:
            raise InputError(
                f"{plugin.name} cannot be installed. Check that this version exists. uv says: {failure}"
            )
        raise Unavailable(
            f"not installed, and its environment could not be built. uv says: {failure}"
        )
    (folder / READY).touch()


def _uv(*arguments: str, folder: Path | None = None) -> str:
    """Run uv, and give its complaint if it fails."""
    environment = {**_pip_settings(), **os.environ}
    command = [find_uv_bin(), "--quiet", "--color", "never", *arguments]
    with guarded(
        command,
        env=environment,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    ) as uv:
        complaint = " ".join(
            re.sub("[×╰├│─▶]", "", uv.communicate()[1].decode(errors="replace")).split()
        )
        return (complaint[:400] or f"exit code {uv.returncode}") if uv.returncode else ""


def _pip_settings() -> dict[str, str]:
    """uv does not read pip's configuration, which is where users keep their index."""
    listing = subprocess.run(
        [sys.executable, "-m", "pip", "config", "list"], capture_output=True, text=True
    ).stdout
    configured = dict(re.findall(r"^(\S+?)=(.*)$", listing, re.MULTILINE))
    settings = {}
    for option, variable in PIP_TO_UV.items():
        written = configured.get(f"install.{option}") or configured.get(f"global.{option}") or "''"
        if value := os.environ.get(f"PIP_{option.upper().replace('-', '_')}") or ast.literal_eval(
            written
        ):
            settings[variable] = value if option == "cert" else " ".join(value.split())
    if "UV_FIND_LINKS" in settings:
        links = [
            str(Path(link).resolve()) if Path(link).exists() else link
            for link in settings["UV_FIND_LINKS"].split()
        ]
        settings["UV_FIND_LINKS"] = ",".join(links)
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # what pip does with several indexes
    return settings


def _suits_this_python(plugin: Plugin) -> bool:
    return SpecifierSet(plugin.manifest.python).contains(
        platform.python_version(), prereleases=True
    )


def _is_installed(requirement: Requirement) -> bool:
    """Builds of one package are published under several names, and any of them will do."""
    for name in (requirement.name, requirement.name.removesuffix("-cpu")):
        try:
            return requirement.specifier.contains(
                importlib.metadata.version(name), prereleases=True
            )
        except importlib.metadata.PackageNotFoundError:
            continue
    return False


def _folder(plugin: Plugin) -> Path:
    python = sys.version_info[:2] if _suits_this_python(plugin) else plugin.manifest.python
    recipe = repr(
        (_packages(plugin), plugin.manifest.build_constraints, python, platform.machine())
    )
    framework = Requirement(_packages(plugin)[0]).name
    return (
        folders.cache("environments")
        / f"{framework}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}"
    )


def _python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
