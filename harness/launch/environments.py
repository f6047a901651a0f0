"""Finds a Python that can run a backend: the current one, or one built with uv and cached."""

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
    """Return a Python that can run the backend without installing anything, if there is one."""
    if _suits_this_python(plugin) and all(map(_is_installed, plugin.requirements())):
        return Path(sys.executable)
    folder = _environment_folder(plugin)
    python = _python_in(folder)
    if (folder / READY).exists() and python.exists():
        return python
    return None


def ensure_python(plugin: Plugin, *, offline: bool) -> Path:
    """Return a Python that can run the backend, and build its environment first if need be."""
    python = ready_python(plugin)
    if python is not None:
        return python
    if offline:
        raise Unavailable(
            f"not installed, and --offline forbids installing {packages_text(plugin)}. "
            "Run once without it."
        )
    folder = _environment_folder(plugin)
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
        if not ready_python(plugin):  # another harness may have built it meanwhile
            _build(plugin, folder)
    finally:
        lock.release()
    return _python_in(folder)


def installed_versions(python: Path, packages: list[str]) -> dict[str, str]:
    """Return the packages' versions in that Python, without importing any of them."""
    script = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    done = subprocess.run([str(python), "-c", script, *packages], capture_output=True, text=True)
    # If a package is missing, the script prints nothing and the result is empty.
    return dict(zip(packages, done.stdout.split(), strict=False))


def packages_text(plugin: Plugin) -> str:
    """List the packages of the backend's environment, for a message."""
    return ", ".join(_packages(plugin))


def _packages(plugin: Plugin) -> list[str]:
    """Return what to install. The framework is first, and NumPy is always there for the worker."""
    requirements = plugin.requirements()
    if not plugin.version:  # the pins suit the default version, and may not suit a chosen one
        requirements += [Requirement(pin) for pin in plugin.manifest.pins]
    # What follows a semicolon is an environment marker.
    packages = [str(requirement).split(";")[0] for requirement in requirements]
    if not any(requirement.name == "numpy" for requirement in requirements):
        packages.append("numpy")
    return packages


def _build(plugin: Plugin, folder: Path) -> None:
    print(
        f"Building the environment for {plugin.name}, once: {packages_text(plugin)}",
        file=sys.stderr,
    )
    shutil.rmtree(folder, ignore_errors=True)
    _create_venv(plugin, folder)
    _install_packages(plugin, folder)
    (folder / READY).touch()


def _create_venv(plugin: Plugin, folder: Path) -> None:
    python = sys.executable if _suits_this_python(plugin) else plugin.manifest.python
    failure = _run_uv("venv", "--python", python, str(folder))
    if failure:
        raise Unavailable(
            f"{plugin.name} needs Python {plugin.manifest.python}, and none could be found or "
            f"fetched ({failure}). Install one, with `uv python install`, conda or your system's "
            "packages, and put it on the PATH. The harness can stay on yours."
        )


def _install_packages(plugin: Plugin, folder: Path) -> None:
    constraints = folder / "build-constraints.txt"
    constraints.write_text("\n".join(plugin.manifest.build_constraints))
    options = [
        "--python",
        str(_python_in(folder)),
        "--compile-bytecode",
        "--build-constraints",
        constraints.name,
    ]
    failure = _run_uv("pip", "install", *options, *_packages(plugin), folder=folder)
    if not failure:
        return
    shutil.rmtree(folder, ignore_errors=True)
    if plugin.version and "No solution found" in failure:
        raise InputError(
            f"{plugin.name} cannot be installed. Check that this version exists. uv says: {failure}"
        )
    raise Unavailable(f"not installed, and its environment could not be built. uv says: {failure}")


def _run_uv(*arguments: str, folder: Path | None = None) -> str | None:
    """Run uv. If it fails, return its error message as one line."""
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
        _, stderr = uv.communicate()
    if uv.returncode == 0:
        return None
    # uv draws its errors as a tree, over several lines.
    text = re.sub("[×╰├│─▶]", "", stderr.decode(errors="replace"))
    message = " ".join(text.split())
    return message[:400] or f"exit code {uv.returncode}"


def _pip_settings() -> dict[str, str]:
    """Return pip's index settings as uv's variables, since uv does not read pip's configuration."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    listing = subprocess.run(command, capture_output=True, text=True).stdout
    configured = dict(re.findall(r"^(\S+?)=(.*)$", listing, re.MULTILINE))
    settings = {}
    for option, variable in PIP_TO_UV.items():
        value = _pip_option(option, configured)
        if not value:
            continue
        if option == "cert":  # a path, whose spaces matter
            settings[variable] = value
        elif option == "find-links":
            settings[variable] = ",".join(_absolute_if_local(link) for link in value.split())
        else:
            settings[variable] = " ".join(value.split())
    if "UV_EXTRA_INDEX_URL" in settings:
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # what pip does with several indexes
    return settings


def _pip_option(option: str, configured: dict[str, str]) -> str | None:
    """Look an option up as pip does: in the environment first, and then in its configuration."""
    from_environment = os.environ.get("PIP_" + option.upper().replace("-", "_"))
    if from_environment:
        return from_environment
    quoted = configured.get(f"install.{option}") or configured.get(f"global.{option}")
    # `pip config list` prints each value as a Python string literal.
    return ast.literal_eval(quoted) if quoted else None


def _absolute_if_local(link: str) -> str:
    """uv runs in the environment's folder, where a relative path would point elsewhere."""
    return str(Path(link).resolve()) if Path(link).exists() else link


def _suits_this_python(plugin: Plugin) -> bool:
    supported = SpecifierSet(plugin.manifest.python)
    return supported.contains(platform.python_version(), prereleases=True)


def _is_installed(requirement: Requirement) -> bool:
    """Whether this Python meets the requirement. A full build will do for a "-cpu" one."""
    for name in (requirement.name, requirement.name.removesuffix("-cpu")):
        try:
            version = importlib.metadata.version(name)
        except importlib.metadata.PackageNotFoundError:
            continue
        return requirement.specifier.contains(version, prereleases=True)
    return False


def _environment_folder(plugin: Plugin) -> Path:
    """Name the folder after all that goes into it, so that any change gets a new environment."""
    packages = _packages(plugin)
    python = sys.version_info[:2] if _suits_this_python(plugin) else plugin.manifest.python
    recipe = repr((packages, plugin.manifest.build_constraints, python, platform.machine()))
    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    framework = Requirement(packages[0]).name
    return folders.cache("environments") / f"{framework}-{digest}"


def _python_in(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
