"""The script that starts a worker, under any environment's Python."""

import importlib.util
import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    settings = json.loads(sys.argv[1])
    if settings["cores"] and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, settings["cores"])  # before any library counts its cores

    # Load the harness package by its path. With its parent folder on sys.path, the harness's own
    # NumPy would hide the one in this environment.
    folder = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != folder]
    spec = importlib.util.spec_from_file_location("harness", folder.parent / "__init__.py")
    assert spec is not None
    sys.modules["harness"] = importlib.util.module_from_spec(spec)

    from harness.launch.imports import CheckoutFinder
    from harness.proof.verdict import Proof
    from harness.worker.server import serve

    sys.meta_path.insert(0, CheckoutFinder(**settings["imports"]))
    serve(Path(settings["code"]), Proof, fork=settings["fork"], packages=settings["packages"])
