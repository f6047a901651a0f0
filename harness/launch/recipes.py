"""What goes into a backend's environment, and how much of it this Python already has."""

import hashlib
import importlib.metadata
import platform
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from harness import folders
from harness.launch.manifests import Plugin


@dataclass(frozen=True)
class Recipe:
    """The environment of one backend on one device."""

    plugin: Plugin
    device: str = "cpu"

    @property
    def suits_this_python(self) -> bool:
        """Whether the manifest admits the harness's version of Python."""
        supported = SpecifierSet(self.plugin.manifest.python)
        return supported.contains(platform.python_version(), prereleases=True)

    @property
    def is_installed_here(self) -> bool:
        """Whether the harness's own Python can run the backend."""
        requirements = self.plugin.requirements(self.device)
        return self.suits_this_python and all(map(_version_here, requirements))

    def packages(self) -> list[str]:
        """Return what to install. The framework is first, and the worker always needs NumPy."""
        requirements = self.plugin.requirements(self.device)
        if not self.plugin.version:  # the pins suit the default version, and maybe no other
            requirements += [Requirement(pin) for pin in self.plugin.manifest.pins]
        # What follows a semicolon is an environment marker.
        packages = [str(requirement).split(";")[0] for requirement in requirements]
        if not any(requirement.name == "numpy" for requirement in requirements):
            packages.append("numpy")
        return packages

    def held(self) -> list[str]:
        """Return the versions that name@version should share with the default backend.

        Two versions of a framework compare fairly only if its other requirements, such as the
        engine under it, stay the same.
        """
        if not self.plugin.version:
            return []
        pins = {Requirement(pin).name: pin for pin in self.plugin.manifest.pins}
        held = []
        for requirement in self.plugin.requirements(self.device)[1:]:
            version = _version_here(requirement)
            if version:
                held.append(f"{requirement.name}=={version.public}")
            elif requirement.name in pins:
                held.append(pins[requirement.name])
        return held

    def folder(self) -> Path:
        """Name the folder after all that goes into it, so that any change gets a new one."""
        manifest = self.plugin.manifest
        packages = self.packages() + self.held()
        if self.device != "cpu":  # the same requirements may get other builds
            packages.append(self.device)
        python = sys.version_info[:2] if self.suits_this_python else manifest.python
        contents = repr((packages, manifest.build_constraints, python, platform.machine()))
        digest = hashlib.sha256(contents.encode()).hexdigest()[:12]
        framework = Requirement(packages[0]).name
        return folders.cache("environments") / f"{framework}-{digest}"


def _version_here(requirement: Requirement) -> Version | None:
    """Return this Python's version if it meets the requirement. A full build meets a "-cpu" one."""
    for name in (requirement.name, requirement.name.removesuffix("-cpu")):
        try:
            version = Version(importlib.metadata.version(name))
        except importlib.metadata.PackageNotFoundError:
            continue
        return version if requirement.specifier.contains(version, prereleases=True) else None
    return None
