"""Finds a backend by name, by name@version or by path. Built-in ones are read just as a user's are."""

import hashlib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version
from pydantic import BaseModel, ValidationError, field_validator

from harness import folders
from harness.errors import InputError, suggest
from harness.task.files import explain

MANIFEST = "backend.toml"


class Manifest(BaseModel, extra="forbid", frozen=True):
    """A backend.toml. docs/backends.md gives each key's meaning."""

    code: str = "."
    requirements: list[
        str
    ] = []  # the first is the framework, whose version tables show and name@version sets
    pins: list[str] = []
    versions: dict[str, list[str]] = {}
    build_constraints: list[str] = []
    python: str = ">=3.10"
    environment: dict[str, str] = {}
    devices: list[Literal["cpu", "cuda"]] = ["cpu"]
    fork: bool = False
    in_matrix: Literal["always", "installed", "named"] = "named"

    @field_validator("requirements", "pins", "build_constraints")
    @classmethod
    def _are_requirements(cls, lines: list[str]) -> list[str]:
        return [str(Requirement(line)) for line in lines]

    @field_validator("python")
    @classmethod
    def _is_a_range(cls, text: str) -> str:
        return str(SpecifierSet(text))


@dataclass(frozen=True)
class Plugin:
    name: str  # as tables show it
    reference: str  # what finds it again, from any folder
    manifest: Manifest
    code: Path
    version: str | None = None

    @property
    def is_built_in(self) -> bool:
        return self.code.is_relative_to(folders.BACKENDS)

    def requirements(self) -> list[Requirement]:
        lines = list(self.manifest.requirements)
        if self.version:
            lines[0] = f"{Requirement(lines[0]).name}=={self.version}"
            for versions, extras in self.manifest.versions.items():
                lines += extras if self.version in SpecifierSet(versions) else []
        parsed = map(Requirement, lines)
        return [item for item in parsed if not item.marker or item.marker.evaluate()]

    def files(self) -> list[Path]:
        return sorted(self.code.rglob("*.py")) if self.code.is_dir() else [self.code]

    def code_digest(self) -> str:
        settings = repr(sorted(self.manifest.environment.items())).encode()
        return hashlib.sha256(
            b"".join([settings, *(file.read_bytes() for file in self.files())])
        ).hexdigest()[:16]


def built_in_backends() -> list[str]:
    return sorted(file.parent.name for file in folders.BACKENDS.glob(f"*/{MANIFEST}"))


def find_backend(text: str) -> Plugin:
    versioned = re.fullmatch(r"(.+)@([^@/\\]*)", text) if not Path(text).exists() else None
    name, version = versioned.groups() if versioned else (text, None)
    built_in = name in built_in_backends()
    path = folders.BACKENDS / name if built_in else Path(name).resolve()
    if path.name == MANIFEST:
        path = path.parent
    manifest = (
        _read_manifest(path / MANIFEST)
        if path.is_dir() and (path / MANIFEST).is_file()
        else Manifest()
    )
    code = (path / manifest.code).resolve()
    if not (code.suffix == ".py" and code.is_file()) and not (code / "__init__.py").is_file():
        if path.exists():
            raise InputError(
                f"{name} is no backend: that is a .py file, or a folder with an __init__.py."
            )
        raise InputError(
            f"{name!r} is neither a built-in backend nor a path. {suggest(name, built_in_backends())}"
        )
    if version is not None:
        _check_version(text, version, manifest)
    suffix = f"@{version}" if version else ""
    short_name = path.name if path.is_dir() else path.stem
    if not built_in and short_name in built_in_backends():  # a copy must not pass for the original
        short_name = f"{'own' if path.parent == Path.home() else path.parent.name}/{short_name}"
    return Plugin(
        short_name + suffix, (name if built_in else str(path)) + suffix, manifest, code, version
    )


def _read_manifest(file: Path) -> Manifest:
    try:
        content = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        raise InputError(
            f"{file}: {explain(error, content, list(Manifest.model_fields))}"
        ) from None


def _check_version(text: str, version: str, manifest: Manifest) -> None:
    if not manifest.requirements:
        raise InputError(
            f"{text}: the backend's {MANIFEST} lists no requirements, so there is no version to choose."
        )
    try:
        Version(version)
    except InvalidVersion:
        raise InputError(
            f"{text}: {version!r} is not a version. Write one as in sklearn@1.5.2."
        ) from None
