"""Which code a backend runs with: its neighbours, its checkout's packages and its worker."""

import os
import shutil
from pathlib import Path

import pytest

import harness
from harness.launch.manifests import find_backend
from tests.making import EXAMPLE, ROOT, command, plugin, small_task

# The worker's clock is replaced by one that moves, in each epoch, by what `seconds` gives.
TIMED_BY = """
now = [0.0]
time.perf_counter = lambda now=now: now[0]

def wait(self):
    {statement}
    self.now[0] += {seconds}
"""
TIMED_BY_LIBRARY = TIMED_BY.format(statement="import mylib.speed", seconds="mylib.speed.SECONDS")


def write(file, text=""):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_text(text)


def checkout(name, seconds, layout=".", marker="pyproject.toml", body=TIMED_BY_LIBRARY):
    """Write a project whose package sets the length of an epoch, and return its backend."""
    write(f"{name}/{layout}/mylib/__init__.py")
    write(f"{name}/{layout}/mylib/speed.py", f"SECONDS = {seconds}")
    write(f"{name}/{marker}")
    return plugin(f"{name}/bench/port", body)


@pytest.fixture
def install(monkeypatch):
    """Give a function that lets every Python import a folder's mylib, as pip would."""

    def install(folder, kind):
        if kind == "plain":  # into an environment inside the checkout
            shutil.copytree(f"{folder}/mylib", "head/venv/lib/site-packages/mylib")
            folder = "head/venv/lib/site-packages"
        monkeypatch.setenv("PYTHONPATH", str(Path(folder).absolute()), prepend=os.pathsep)

    return install


def slowdown(base, head):
    """Gate one repeat, and return the share by which the head is slower."""
    comparison = harness.gate(small_task(), base, head, budget=0.001, verify=False, out="out")
    return comparison.cells[0].checks[0].harm.value


@pytest.mark.parametrize("kind", ["plain", "editable"])
@pytest.mark.parametrize("layout", [".", "src"])
def test_each_side_runs_its_own_package_though_the_heads_is_installed(install, layout, kind):
    base = checkout("base", 1, layout)
    head = checkout("head", 2.52, layout)
    install(f"head/{layout}", kind)
    assert slowdown(base, head) == pytest.approx(1.52)
    assert len({record.backend_digest for record in harness.load("out")}) == 2


def test_checkouts_are_told_by_their_paths_where_nothing_marks_them(install):
    base = checkout("base", 1, marker="README")
    head = checkout("head", 2, marker="README")
    install("head", "plain")
    assert slowdown(base, head) == pytest.approx(1)


def test_the_base_may_lie_inside_the_head(install):
    head = checkout("head", 2, marker=".git")
    base = checkout("head/base", 1)
    install("head", "editable")
    assert slowdown(base, head) == pytest.approx(1)


def test_a_namespace_package_comes_from_each_sides_checkout(install):
    base = checkout("base", 1)
    head = checkout("head", 2)
    for side in ("base", "head"):
        Path(side, "mylib/__init__.py").unlink()
    install("head", "plain")
    assert slowdown(base, head) == pytest.approx(1)


@pytest.mark.parametrize("kind", ["plain", "editable", "older"])
def test_the_gate_refuses_a_side_that_ran_a_package_from_elsewhere(install, kind):
    base = checkout("base", 1, "python")
    head = checkout("head", 2, "python")
    checkout("older", 3, "python")
    if kind == "older":
        install("older/python", "plain")
    else:
        install("head/python", kind)
    with pytest.raises(harness.InputError, match=r"ran mylib\S* from .* and not its own .*python"):
        slowdown(base, head)


def test_the_gate_refuses_a_package_that_was_loaded_before_the_backend(install):
    base = checkout("base", 1)
    head = checkout("head", 2)
    install("head", "plain")
    write("head/venv/lib/site-packages/sitecustomize.py", "import mylib")
    with pytest.raises(harness.InputError, match=r"ran mylib from .*site-packages"):
        slowdown(base, head)


def test_a_backend_may_find_its_package_itself_and_the_digest_covers_it(install):
    finds_it = "sys.path.insert(0, os.path.join(os.path.dirname(__file__), '../../python'))"
    base = checkout("base", 1, "python", body=finds_it + TIMED_BY_LIBRARY)
    head = checkout("head", 2, "python", body=finds_it + TIMED_BY_LIBRARY)
    install("head/python", "plain")
    assert slowdown(base, head) == pytest.approx(1)
    assert len({record.backend_digest for record in harness.load("out")}) == 2


def test_what_is_named_like_a_library_does_not_hide_it():
    broken = "raise RuntimeError('the wrong one')"
    write("project/.git")
    write("project/scipy/__init__.py", broken)
    write("project/colorsys.py", broken)
    write("project/tomlkit/notes.py", broken)
    write("project/backends/tqdm.py", f"import tqdm\n{broken}")
    body = """
    import colorsys, scipy, tabulate, tomlkit, tqdm
    assert tabulate.tabulate and tomlkit.parse
    """
    (record,) = harness.run(small_task(), plugin("project/backends/tabulate", body), verify=False)
    assert (record.status, record.reason) == ("ok", None)


@pytest.mark.parametrize("cluster", [None, "local"])
def test_a_backend_imports_its_neighbours_ahead_of_installed_packages(cluster):
    write("project/pyproject.toml")
    write("project/src/tabulate/__init__.py", "NAME = 'our own'")
    write("project/bench/port.py", f"{EXAMPLE.read_text()}\nimport tabulate\ntabulate.NAME")
    write("project/bench/file.py", "from port import NumpyMlp")
    write("project/bench/folder/__init__.py", "from inner import NumpyMlp")
    write("project/bench/folder/inner.py", "from port import NumpyMlp")
    backends = ["project/bench/file.py", "project/bench/folder"]
    results = harness.matrix(small_task(), backends, cluster=cluster, verify=False)
    assert [(record.status, record.reason) for record in results] == [("ok", None)] * 2
    assert len(harness.matrix(resume=results.folder)) == 2  # so the digests are the same here


def test_a_cluster_never_takes_an_installed_module_for_one_that_was_not_sent():
    write("tabulate.py")
    backend = plugin(body="__import__('tabulate')")
    (record,) = harness.run(small_task(), backend, cluster="local")
    assert "the checkout's tabulate was not sent to the cluster" in record.reason


def test_resuming_minds_the_code_that_the_backend_imports_and_no_other():
    folder = harness.run(small_task(), checkout("project", 1), verify=False).folder
    write("project/notes.py", "unrelated = True")
    assert len(harness.matrix(resume=folder)) == 1
    write("project/mylib/speed.py", "SECONDS = 2")
    with pytest.raises(harness.InputError, match="the backend's code was"):
        harness.matrix(resume=folder)


def test_a_backend_that_imports_nothing_of_its_checkout_has_its_own_digest():
    backend = plugin()
    (record,) = harness.run(small_task(), backend, verify=False)
    assert record.backend_digest == find_backend(str(backend)).code_digest()


def harness_checkout(name, seconds):
    """Copy the harness, with a folding.py that sets the length of an epoch. Return its backend."""
    shutil.copytree(ROOT / "harness", f"{name}/harness")
    with Path(name, "harness/worker/folding.py").open("a") as folding:
        folding.write(f"SECONDS = {seconds}\n")
    body = TIMED_BY.format(
        statement="from harness.worker import folding", seconds="folding.SECONDS"
    )
    return plugin(f"{name}/backends/port", body)


def test_a_slowdown_in_the_heads_worker_code_fails_the_gate():
    base = harness_checkout("base", 1)
    head = harness_checkout("head", 1.5)
    comparison = harness.gate(small_task(), base, head, out="out")
    assert comparison.verdict == "fail"
    assert comparison.cells[0].checks[0].harm.value == pytest.approx(0.5)
    records = harness.load("out")
    assert all(record.verified for record in records)
    assert len({record.backend_digest for record in records}) == 2


def test_the_workflow_gates_a_task_that_folds():
    assert "head/.github/folding.toml" in (ROOT / ".github/workflows/ci.yml").read_text()
    (record,) = harness.run(ROOT / ".github/folding.toml", "chainer", epochs=1, verify=False)
    assert "folded-pooling" in record.techniques


def test_a_checkouts_worker_code_goes_to_the_cluster():
    backend = harness_checkout("copy", 7)
    (record,) = harness.run(small_task(), backend, cluster="local", verify=False)
    assert record.epoch_seconds == [7, 7]


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("serialization.py", "\nFORMAT = ", "\nFORMAT = 9"),
        ("serialization.py", "\nFORMAT = ", "\nUNDECLARED = "),
        ("jobs.py", "    latency: bool = False\n", ""),
    ],
)
def test_a_worker_with_another_job_format_is_refused(file, old, new):
    base = harness_checkout("base", 1)
    source = Path("base/harness/worker", file)
    source.write_text(source.read_text().replace(old, new))
    with pytest.raises(harness.InputError, match="another job format"):
        harness.gate(small_task(), base, EXAMPLE)


def test_the_gate_refuses_two_checkouts_on_a_cluster():
    with pytest.raises(harness.InputError, match="cannot check on a cluster"):
        harness.gate(small_task(), checkout("base", 1), checkout("head", 1), cluster="local")


def test_the_gate_without_the_proof_only_times():
    base = checkout("base", 1)
    head = checkout("head", 2)
    options = ["--base", base, "--head", head, "--no-verify", "--out", "out"]
    done = command("gate", "--task", small_task(), *options)
    assert done.returncode == 1, done.stderr
    assert [record.is_unchecked for record in harness.load("out")] == [True] * 8
