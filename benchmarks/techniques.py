"""What each tuned technique gains: the steady step without it, over the step with it.

Run it on a quiet machine.
"""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import harness
from harness import folders

Edits = dict[str, str]  # text of the backend's code, and what takes its place

NO_MALLOC = {"*keep_freed_memory(), ": ""}
ONE_THREAD = {"is_small(setup):": "False:"}
NO_TRACE = {"elif setup.pays(": "elif False and setup.pays("}
NO_XLA = {'    if setup.device == "cuda":\n        return True': "    return False"}
CHANNELS_FIRST = {
    "torch.channels_last": "torch.contiguous_format",
    "x.permute(0, 3, 1, 2)": "x.permute(0, 3, 1, 2).clone(memory_format=torch.contiguous_format)",
}
# For each backend and task, the edits that turn each technique off.
WITHOUT: dict[tuple[str, str], dict[str, Edits]] = {
    ("keras", "churn"): {"compiled-epoch": NO_XLA},
    ("keras", "fashion_mnist"): {"folded-pooling": NO_XLA},
    ("torch", "churn"): {"traced-step": NO_TRACE, "one-thread": ONE_THREAD},
    ("torch", "fashion_mnist"): {
        "traced-step": NO_TRACE,
        "channels-last": CHANNELS_FIRST,
        "keep-freed-memory": NO_MALLOC,
    },
    ("jax", "churn"): {
        "compiled-epoch": {"self.loop = tuned": "self.loop = False"},
        "one-thread": ONE_THREAD,
    },
    ("jax", "fashion_mnist"): {"folded-pooling": {"count_folds(setup.layers) if": "0 if"}},
    ("chainer", "churn"): {"traced-step": {"{} if is_replayable(setup) else None": "None"}},
    ("chainer", "fashion_mnist"): {
        "folded-pooling": {"fold=tuned": "fold=False"},
        "keep-freed-memory": NO_MALLOC,
    },
}


def edited_copy(backend: str, edits: Edits, folder: Path) -> Path:
    """Copy a built-in backend to `folder`, and replace pieces of its code."""
    shutil.copytree(folders.BACKENDS / backend, folder)
    for old, new in edits.items():
        files = [file for file in folder.glob("*.py") if old in file.read_text("utf-8")]
        if not files:
            raise LookupError(f"backends/{backend} no longer has {old!r}")
        for file in files:
            file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    return folder


def main(repeats: int) -> None:
    """Time each backend beside copies of it that each lack one technique."""
    for (backend, task), techniques in WITHOUT.items():
        with tempfile.TemporaryDirectory() as scratch:
            copies = [
                edited_copy(backend, edits, Path(scratch, name))
                for name, edits in techniques.items()
            ]
            results = harness.matrix(
                task,
                [backend, *copies],
                quick=True,
                epochs=10 if task == "churn" else 2,
                repeats=repeats,
                verify=False,
                tune_for="step",
                out=Path(scratch, "out"),
            )
        steps = results.to_frame().pivot(index="seed", columns="backend", values="step_us")
        for name in techniques:
            gain = statistics.median(steps[name] / steps[backend])
            print(
                f"{backend}, {task}, {name}: {gain:.2f}× (to {steps[backend].median():,.0f} µs)",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 3)
