"""What gets installed, from where, and for which Python. Every package here is a local toy."""

import http.server
import json
import os
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from harness.errors import Unavailable
from harness.launch.environments import ensure_python, installed_versions, ready_python
from harness.launch.installer import Installer, UvError
from harness.launch.manifests import find_backend
from harness.launch.recipes import Recipe
from tests.making import ROOT, plugin

TOY = 'requirements = ["toy"]\n'
THIS_MINOR = sys.version_info.minor


def metadata(name, version, requires=()):
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    return "\n".join(lines + [f"Requires-Dist: {line}" for line in requires]) + "\n"


def wheel(folder, name, version, *requires, tag="py3-none-any"):
    """Write a wheel that holds no code."""
    stem = f"{name.replace('-', '_')}-{version}"
    Path(folder).mkdir(exist_ok=True)
    with zipfile.ZipFile(Path(folder, f"{stem}-{tag}.whl"), "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", metadata(name, version, requires))
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")


class Index(http.server.SimpleHTTPRequestHandler):
    """Serves a folder of wheels as an index, which says that each of NVIDIA's is 3 GB."""

    def do_GET(self):
        if self.path.endswith(".whl"):
            return super().do_GET()
        name = self.path.strip("/")
        files = []
        for file in Path(self.directory).glob(f"{name.replace('-', '_')}-*.whl"):
            size = 3_000_000_000 if name.startswith("nvidia") else file.stat().st_size
            files.append(
                {"filename": file.name, "url": f"/{file.name}", "hashes": {}, "size": size}
            )
        body = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": files})
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        """Log nothing."""


@pytest.fixture(autouse=True)
def index(serve, monkeypatch, tmp_path):
    """The address of the folder `index`, which stands in for uv's default index."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_")) and name != "UV_PYTHON_DOWNLOADS":
            monkeypatch.delenv(name)
    wheel("index", "numpy", "1.0")
    address = serve(tmp_path / "index", Index)
    Path("uv.toml").write_text(f'index-url = "{address}"')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("HARNESS_CACHE", str(tmp_path / "the cache"))
    return address


@pytest.fixture
def have(monkeypatch, tmp_path):
    """Give a function that makes a package look installed beside the harness."""

    def install(name, version):
        folder = tmp_path / "site" / f"{name.replace('-', '_')}-{version}.dist-info"
        folder.mkdir(parents=True)
        (folder / "METADATA").write_text(metadata(name, version))
        monkeypatch.syspath_prepend(folder.parent)

    return install


def built(manifest, version="", device="cpu"):
    """Build a backend's environment, and return the versions of the toys in it."""
    backend = find_backend(f"{plugin(manifest=manifest)}{version}")
    python = ensure_python(backend, offline=False, device=device)
    return installed_versions(python, ["toy", "engine", "nvidia-toy"])


@pytest.fixture
def with_cpu_build(tmp_path):
    """The manifest of a framework whose default build is for GPUs, and where to find another."""
    wheel("index", "toy", "1.0", "nvidia-toy")
    wheel("index", "nvidia-toy", "1.0")
    wheel("offered", "toy", "1.0+cpu")
    place = json.dumps(str(tmp_path / "offered"))
    return f"{TOY}[cpu.uv_environment]\nUV_FIND_LINKS = {place}"


def test_cpu_work_gets_the_cpu_build_and_gpu_work_the_other(with_cpu_build, capsys):
    assert built(with_cpu_build) == {"toy": "1.0+cpu"}
    assert "MB" not in capsys.readouterr().err
    assert built(with_cpu_build, device="cuda") == {"toy": "1.0", "nvidia-toy": "1.0"}


def test_a_large_download_is_announced_before_it_starts(with_cpu_build, monkeypatch, capsys):
    Path("offered").rename("out of reach")
    said_before = []
    monkeypatch.setattr(Installer, "install", lambda *_: said_before.append(capsys.readouterr()))
    built(with_cpu_build)
    assert "about 3,000 MB" in said_before[0].err
    assert "No build without NVIDIA's libraries" in said_before[0].err


def test_a_cpu_build_out_of_reach_leaves_the_default_one(with_cpu_build):
    Path("offered").rename("out of reach")
    assert built(with_cpu_build) == {"toy": "1.0", "nvidia-toy": "1.0"}


def test_a_users_own_index_is_the_only_place_to_look(with_cpu_build, index, monkeypatch):
    Path("pip.conf").write_text(f"[global]\nindex-url = {index}")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    assert built(with_cpu_build) == {"toy": "1.0", "nvidia-toy": "1.0"}


def test_a_users_own_cpu_build_comes_first(with_cpu_build, monkeypatch):
    wheel("own", "toy", "1.0+own")
    monkeypatch.setenv("PIP_FIND_LINKS", "own")
    assert built(with_cpu_build) == {"toy": "1.0+own"}


def test_pips_no_index_is_obeyed(monkeypatch):
    wheel("index", "toy", "2.0")
    wheel("own", "toy", "1.0")
    wheel("own", "numpy", "1.0")
    monkeypatch.setenv("PIP_FIND_LINKS", "own")
    monkeypatch.setenv("PIP_NO_INDEX", "true")
    assert built(TOY) == {"toy": "1.0"}


def test_pip_settings_that_cannot_be_read_are_not_ignored(monkeypatch):
    wheel("index", "toy", "1.0")
    Path("pip.conf").write_text("index-url without a section")
    monkeypatch.setenv("PIP_CONFIG_FILE", "pip.conf")
    with pytest.raises(Unavailable, match="`pip config list` fails"):
        built(TOY)


def test_a_framework_with_wheels_only_for_an_older_python_asks_for_that(monkeypatch):
    older = THIS_MINOR - 1
    wheel("index", "toy", "1.0", tag=f"cp3{older}-none-any")
    asked_for = []

    def no_python(self, folder, python):
        asked_for.append(python)
        raise UvError("none here")

    monkeypatch.setattr(Installer, "create_venv", no_python)
    with pytest.raises(Unavailable, match=rf"needs Python 3\.{older}, .*uv python install"):
        built(TOY, "@1.0")
    assert asked_for == [f"3.{older}"]


@pytest.mark.parametrize(("limit", "engine"), [("<9", "2.0"), ("<2", "1.0")])
def test_another_version_keeps_the_engine_or_says_that_it_cannot(have, capsys, limit, engine):
    wheel("index", "toy", "1.0", f"engine{limit}")
    for version in ("1.0", "2.0", "3.0"):
        wheel("index", "engine", version)
    have("engine", "2.0+local")
    assert built('requirements = ["toy", "engine"]', "@1.0") == {"toy": "1.0", "engine": engine}
    is_warned = "cannot be installed with engine==2.0" in capsys.readouterr().err
    assert is_warned == (engine != "2.0")


def test_a_full_build_does_for_a_cpu_one(have):
    have("engine", "2.0")
    backend = find_backend(str(plugin(manifest='requirements = ["engine-cpu>=2"]')))
    assert ready_python(backend) == Path(sys.executable)


def test_a_users_newer_pytorch_is_used_and_never_replaced(have):
    have("torch", "99.0+cu999")
    assert ready_python(find_backend("torch")) == Path(sys.executable)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (extra,) = project["optional-dependencies"]["torch"]
    assert "99.0+cu999" in Requirement(extra).specifier


@pytest.mark.parametrize("name", ["torch", "keras-torch"])
def test_pytorch_for_the_cpu_asks_uv_for_the_cpu_build(name):
    manifest = find_backend(name).manifest
    assert manifest.on("cpu").uv_environment == {"UV_TORCH_BACKEND": "cpu"}
    assert manifest.on("cuda").uv_environment == {}


def test_environments_for_cuda_get_cuda_builds():
    keras = Recipe(find_backend("keras"), "cuda").packages()
    assert keras == ["keras>=3.4", "tensorflow[and-cuda]>=2.17", "numpy<2.6"]
    assert Recipe(find_backend("jax@0.5.0"), "cuda").packages()[0] == "jax[cuda12]==0.5.0"


@pytest.mark.parametrize(
    ("name", "device", "variable", "value"),
    [
        ("jax", "cpu", "JAX_PLATFORMS", "cpu"),
        ("jax", "cuda", "JAX_PLATFORMS", None),
        ("jax", "cuda", "PJRT_NPROC", "3"),
        ("keras-jax", "cpu", "JAX_PLATFORMS", "cpu"),
        ("keras-torch", "cpu", "KERAS_TORCH_DEVICE", "cpu"),
    ],
)
def test_a_worker_is_kept_on_its_device(name, device, variable, value):
    assert find_backend(name).environment(device, 3).get(variable) == value
