"""Runs uv, with the user's settings for pip."""

import ast
import os
import re
import subprocess
import sys
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uv import find_uv_bin

from harness.errors import Unavailable
from harness.launch.processes import guarded

PIP_TO_UV = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}
PIP_TRUE = ("1", "y", "yes", "t", "true", "on")


class UvError(Exception):
    """uv failed. The message is its own, on one line."""

    @property
    def is_unsolvable(self) -> bool:
        """Whether no set of packages meets the requirements."""
        return "No solution found" in str(self)


@dataclass(frozen=True)
class Package:
    """A package that uv would install."""

    name: str
    version: str
    download_bytes: int | None  # None where the index does not say


class Installer:
    """uv, as run in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        pip = _pip_configuration()
        self._variables = {**_as_uv_variables(pip), **os.environ}
        self._no_index = ["--no-index"] if pip.get("no-index", "").lower() in PIP_TRUE else []

    @property
    def has_own_index(self) -> bool:
        """Whether the user has replaced the default index, or forbidden every index."""
        names = ("UV_INDEX_URL", "UV_DEFAULT_INDEX")
        return bool(self._no_index) or any(self._variables.get(name) for name in names)

    def create_venv(self, folder: Path, python: str) -> None:
        """Make an empty environment. `python` is a path, a version or a range of versions."""
        self._run(["venv", "--python", python, str(folder)])

    def resolve(
        self,
        requirements: Sequence[str],
        options: Sequence[str],
        variables: Mapping[str, str] | None = None,
    ) -> list[Package]:
        """Return what `install` would install, given the same arguments."""
        command = ["pip", "compile", "-", "--format", "pylock.toml", *self._no_index, *options]
        lock = tomllib.loads(self._run(command, variables, "\n".join(requirements)))
        return [_package(entry) for entry in lock.get("packages", [])]

    def install(
        self, requirements: Sequence[str], options: Sequence[str], variables: Mapping[str, str]
    ) -> None:
        """Install the requirements. The user's own variables win over `variables`."""
        command = ["pip", "install", "--compile-bytecode", *self._no_index, *options]
        self._run([*command, *requirements], variables)

    def _run(
        self, arguments: list[str], variables: Mapping[str, str] | None = None, text: str = ""
    ) -> str:
        """Run uv with `text` as its input, and return its output."""
        with guarded(
            [find_uv_bin(), "--quiet", "--color", "never", *arguments],
            env={**(variables or {}), **self._variables},
            cwd=self._folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        ) as uv:
            stdout, stderr = uv.communicate(text.encode())
        if uv.returncode == 0:
            return stdout.decode()
        # uv draws its errors as a tree, over several lines.
        words = re.sub("[×╰├│─▶]", "", stderr.decode(errors="replace")).split()
        raise UvError(" ".join(words)[:400] or f"exit code {uv.returncode}")


def _package(entry: dict[str, Any]) -> Package:
    """Read one package of a pylock.toml."""
    file = entry["wheels"][0] if entry.get("wheels") else entry.get("sdist", {})
    is_remote = file.get("url", "").startswith("http")
    return Package(entry["name"], entry.get("version", ""), file.get("size") if is_remote else 0)


def _pip_configuration() -> dict[str, str]:
    """Return the options that `pip install` would use. uv does not read them by itself."""
    command = [sys.executable, "-m", "pip", "config", "list"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode != 0:
        # Going on could take packages from an index that the user has ruled out.
        cause = " ".join((done.stdout + done.stderr).split())
        raise Unavailable(f"not installed, and `pip config list` fails: {cause}")
    options = {}
    for section in ("global", "install", ":env:"):  # each wins over those before it
        for name, quoted in re.findall(rf"^{section}\.(\S+?)=(.*)$", done.stdout, re.MULTILINE):
            value = ast.literal_eval(quoted)  # pip prints it as a Python string literal
            if value:
                options[name] = value
    return options


def _as_uv_variables(pip: dict[str, str]) -> dict[str, str]:
    variables = {}
    for option, variable in PIP_TO_UV.items():
        if option not in pip:
            continue
        value = pip[option]
        if option == "cert":  # a path, whose spaces matter
            variables[variable] = value
        elif option == "find-links":
            variables[variable] = ",".join(_absolute_if_local(link) for link in value.split())
        else:
            variables[variable] = " ".join(value.split())
    if "UV_EXTRA_INDEX_URL" in variables:
        variables["UV_INDEX_STRATEGY"] = "unsafe-best-match"  # what pip does with several indexes
    return variables


def _absolute_if_local(link: str) -> str:
    """uv runs in another folder, where a relative path would point elsewhere."""
    return str(Path(link).resolve()) if Path(link).exists() else link
