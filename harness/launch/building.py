"""Builds a backend's environment: picks its Python and its builds, and says what they cost."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from packaging.specifiers import SpecifierSet

from harness.errors import InputError, Unavailable
from harness.launch.installer import Installer, Package, UvError
from harness.launch.recipes import Recipe

OLDEST_PYTHON_MINOR = 10  # a worker needs Python 3.10
WHEELS_ONLY = ("--only-binary", ":all:")
LARGE_DOWNLOAD_BYTES = 100e6


def python_in(folder: Path) -> Path:
    """Return the path of an environment's Python."""
    return folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def build(recipe: Recipe) -> None:
    """Build the environment from nothing. A build that fails leaves no folder."""
    name = recipe.plugin.name
    folder = recipe.folder()
    _say(f"Building the environment for {name}, once: {', '.join(recipe.packages())}")
    shutil.rmtree(folder, ignore_errors=True)
    installer = Installer(folder.parent)
    try:
        has_wheels = _create_venv(recipe, installer)
        _install(recipe, installer, has_wheels)
    except UvError as error:
        shutil.rmtree(folder, ignore_errors=True)
        if recipe.plugin.version and error.is_unsolvable:
            raise InputError(
                f"{name} cannot be installed. Check that this version exists. uv says: {error}"
            ) from None
        raise Unavailable(
            f"not installed, and its environment could not be built. uv says: {error}"
        ) from None


def _create_venv(recipe: Recipe, installer: Installer) -> bool:
    """Make the empty environment, and return whether all its packages have wheels.

    Compiling a framework takes long and often fails, so an older Python that has wheels is better.
    """
    folder = recipe.folder()
    this_version = f"3.{sys.version_info.minor}"
    failures = {}
    for version in _pythons_with_wheels(recipe, installer):
        try:
            installer.create_venv(folder, sys.executable if version == this_version else version)
        except UvError as error:
            failures[version] = error
            continue
        if version != this_version:
            _say(f"{recipe.plugin.name} gets Python {version}: it is not built for {this_version}.")
        return True
    if failures:
        raise _no_python(recipe, " or ".join(failures), next(iter(failures.values())))

    supported = recipe.plugin.manifest.python
    try:
        installer.create_venv(folder, sys.executable if recipe.suits_this_python else supported)
    except UvError as error:
        raise _no_python(recipe, supported, error) from None
    return False


def _pythons_with_wheels(recipe: Recipe, installer: Installer) -> Iterator[str]:
    """Yield the versions of Python that need nothing compiled, from the harness's own downwards."""
    supported = SpecifierSet(recipe.plugin.manifest.python)
    for minor in range(sys.version_info.minor, OLDEST_PYTHON_MINOR - 1, -1):
        version = f"3.{minor}"
        options = [*WHEELS_ONLY, "--python", sys.executable]
        if minor == sys.version_info.minor:
            is_supported = recipe.suits_this_python
        else:
            is_supported = version in supported
            options += ["--python-version", version]
        if not is_supported:
            continue
        try:
            installer.resolve(recipe.packages(), options)
        except UvError as error:
            if not error.is_unsolvable:
                return  # another Python would fare no better, and installing will tell the cause
        else:
            yield version


def _no_python(recipe: Recipe, versions: str, error: UvError) -> Unavailable:
    return Unavailable(
        f"{recipe.plugin.name} needs Python {versions}, and none could be found or fetched "
        f"({error}). Install one, with `uv python install`, conda or your system's packages, and "
        "put it on the PATH. The harness can stay on yours."
    )


def _install(recipe: Recipe, installer: Installer, has_wheels: bool) -> None:
    folder = recipe.folder()
    constraints = folder / "build-constraints.txt"
    constraints.write_text("\n".join(recipe.plugin.manifest.build_constraints))
    options = ["--python", str(python_in(folder))]
    # A relative path, because uv splits this option's value at spaces.
    options += ["--build-constraints", str(constraints.relative_to(folder.parent))]
    if has_wheels:
        options += WHEELS_ONLY

    requirements, packages = _resolve_with_held_versions(recipe, installer, options)

    # The manifest may know where to find a build without the GPU's libraries. That place is not
    # for a user who has chosen an index, and it may be out of reach.
    offer = recipe.plugin.manifest.on(recipe.device).uv_environment
    variables = {}
    if offer and _has_gpu_libraries(packages) and not installer.has_own_index:
        with contextlib.suppress(UvError):
            packages = installer.resolve(requirements, options, offer)
            variables = offer

    _state_the_cost(recipe, packages)
    installer.install(requirements, options, variables)


def _resolve_with_held_versions(
    recipe: Recipe, installer: Installer, options: list[str]
) -> tuple[list[str], list[Package]]:
    """Return the requirements, with the held versions if those fit, and what they resolve to."""
    requirements = recipe.packages()
    held = recipe.held()
    try:
        return requirements + held, installer.resolve(requirements + held, options)
    except UvError as error:
        if not held or not error.is_unsolvable:
            raise
    packages = installer.resolve(requirements, options)
    _say(
        f"{recipe.plugin.name} cannot be installed with {', '.join(held)}, so it differs from "
        "the default backend in more than its own version. Its records list the versions."
    )
    return requirements, packages


def _has_gpu_libraries(packages: list[Package]) -> bool:
    return any(package.name.startswith("nvidia-") for package in packages)


def _state_the_cost(recipe: Recipe, packages: list[Package]) -> None:
    """Warn of a large download. uv may have some of it in its cache already."""
    sizes = [package.download_bytes for package in packages]
    known_bytes = sum(size for size in sizes if size)
    if known_bytes >= LARGE_DOWNLOAD_BYTES:
        bound = "over" if None in sizes else "about"
        _say(f"That is {bound} {known_bytes / 1e6:,.0f} MB to download, less what uv has cached.")
    if not _has_gpu_libraries(packages):
        return
    if None in sizes:
        _say("It includes NVIDIA's libraries, which often come to several GB.")
    if recipe.device == "cpu":
        _say(
            "No build without NVIDIA's libraries was found. To use one, press Ctrl-C, and "
            "install it beside the harness or add its place to pip's find-links."
        )


def _say(message: str) -> None:
    print(message, file=sys.stderr)
