"""Finds a backend by name, by name@version or by path. Built-in ones are read as a user's are."""

import hashlib
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version
from pydantic import AfterValidator, BaseModel, ValidationError, field_validator

from harness import folders
from harness.errors import InputError, suggest
from harness.task.files import explain

MANIFEST = "backend.toml"


def _is_a_requirement(line: str) -> str:
    return str(Requirement(line))


Requirements = list[Annotated[str, AfterValidator(_is_a_requirement)]]


class DeviceSettings(BaseModel, extra="forbid", frozen=True):
    """A manifest's [cpu] or [cuda] table: what holds on that device alone."""

    requirements: Requirements = []  # in place of the manifest's own
    environment: dict[str, str] = {}
    uv_environment: dict[str, str] = {}


class Manifest(BaseModel, extra="forbid", frozen=True):
    """A backend.toml. docs/backends.md gives each key's meaning."""

    code: str = "."
    # The first requirement is the framework. Tables show its version, and name@version sets it.
    requirements: Requirements = []
    pins: Requirements = []
    versions: dict[str, list[str]] = {}
    build_constraints: Requirements = []
    python: str = ">=3.10"
    environment: dict[str, str] = {}
    devices: list[Literal["cpu", "cuda"]] = ["cpu"]
    fork: bool = False
    in_matrix: Literal["always", "installed", "named"] = "named"
    cpu: DeviceSettings = DeviceSettings()
    cuda: DeviceSettings = DeviceSettings()

    def on(self, device: str) -> DeviceSettings:
        """Return the settings that hold on this device alone."""
        return {"cpu": self.cpu, "cuda": self.cuda}[device]

    @field_validator("python")
    @classmethod
    def _is_a_range(cls, text: str) -> str:
        return str(SpecifierSet(text))


@dataclass(frozen=True)
class Plugin:
    """A backend as the harness knows it, without importing it: its name, manifest and code."""

    name: str  # as tables show it
    reference: str  # what `find_backend` needs to find it again, from any folder
    manifest: Manifest
    code: Path
    version: str | None = None

    @property
    def is_built_in(self) -> bool:
        """Whether the backend ships with the harness."""
        return self.code.is_relative_to(folders.BACKENDS)

    def requirements(self, device: str = "cpu") -> list[Requirement]:
        """Return what the backend needs on this platform, at the chosen version if there is one."""
        lines = list(self.manifest.on(device).requirements or self.manifest.requirements)
        if self.version:
            framework = Requirement(lines[0])
            framework.specifier = SpecifierSet(f"=={self.version}")
            framework.url = None
            framework.marker = None
            lines[0] = str(framework)
            for version_range, extras in self.manifest.versions.items():
                if self.version in SpecifierSet(version_range):
                    lines += extras
        parsed = [Requirement(line) for line in lines]
        return [item for item in parsed if item.marker is None or item.marker.evaluate()]

    def environment(self, device: str, threads: int) -> dict[str, str]:
        """Return the variables that the manifest sets for a worker on this device."""
        variables = self.manifest.environment | self.manifest.on(device).environment
        return {name: value.replace("{threads}", str(threads)) for name, value in variables.items()}

    def files(self) -> list[Path]:
        """Return the backend's Python files."""
        return sorted(self.code.rglob("*.py")) if self.code.is_dir() else [self.code]

    def code_digest(self) -> str:
        """Hash the backend's code and environment variables, to tell when either has changed."""
        variables = sorted(self.manifest.environment.items())
        for device in self.manifest.devices:
            for name, value in sorted(self.manifest.on(device).environment.items()):
                variables.append((f"{device}.{name}", value))
        digest = hashlib.sha256(repr(variables).encode())
        for file in self.files():
            digest.update(file.read_bytes())
        return digest.hexdigest()[:16]


def built_in_backends() -> list[str]:
    """Return the names of the backends that ship with the harness."""
    return sorted(file.parent.name for file in folders.BACKENDS.glob(f"*/{MANIFEST}"))


def find_backend(text: str) -> Plugin:
    """Find a backend by a built-in name or a path. Either may end in @version."""
    name, version = _split_version(text)
    built_in = name in built_in_backends()
    path = folders.BACKENDS / name if built_in else Path(name).resolve()
    if path.name == MANIFEST:
        path = path.parent
    has_manifest = path.is_dir() and (path / MANIFEST).is_file()
    manifest = _read_manifest(path / MANIFEST) if has_manifest else Manifest()

    code = (path / manifest.code).resolve()
    if not _is_importable(code):
        if path.exists():
            raise InputError(
                f"{name} is no backend: that is a .py file, or a folder with an __init__.py."
            )
        hint = suggest(name, built_in_backends())
        raise InputError(f"{name!r} is neither a built-in backend nor a path. {hint}")
    if version is not None:
        _check_version(text, version, manifest)

    shown_name = name if built_in else _name_from_path(path)
    reference = name if built_in else str(path)
    suffix = f"@{version}" if version else ""
    return Plugin(shown_name + suffix, reference + suffix, manifest, code, version)


def _split_version(text: str) -> tuple[str, str | None]:
    """Split name@version, unless the whole text is a path that exists."""
    match = re.fullmatch(r"(.+)@([^@/\\]*)", text)
    if Path(text).exists() or match is None:
        return text, None
    return match[1], match[2]


def _is_importable(code: Path) -> bool:
    is_module = code.suffix == ".py" and code.is_file()
    return is_module or (code / "__init__.py").is_file()


def _name_from_path(path: Path) -> str:
    """Name a user's backend. A copy of a built-in one must not pass for the original."""
    name = path.name if path.is_dir() else path.stem
    if name not in built_in_backends():
        return name
    # The home folder has the user's name, which must stay out of published records.
    parent = "own" if path.parent == Path.home() else path.parent.name
    return f"{parent}/{name}"


def _read_manifest(file: Path) -> Manifest:
    try:
        content = tomllib.loads(file.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file} is not valid TOML: {error}.") from None
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        problem = explain(error, content, list(Manifest.model_fields))
        raise InputError(f"{file}: {problem}") from None


def _check_version(text: str, version: str, manifest: Manifest) -> None:
    if not manifest.requirements:
        raise InputError(
            f"{text}: the backend's {MANIFEST} lists no requirements, "
            "so there is no version to choose."
        )
    try:
        Version(version)
    except InvalidVersion:
        raise InputError(
            f"{text}: {version!r} is not a version. Write one as in sklearn@1.5.2."
        ) from None
