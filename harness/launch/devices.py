"""Which devices this machine has, found without starting a framework."""

import subprocess

from harness.errors import InputError


def gpu_names() -> list[str]:
    try:
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return subprocess.check_output(
            query, text=True, stderr=subprocess.DEVNULL, timeout=20
        ).splitlines()
    except (OSError, subprocess.SubprocessError):
        return []


def require_device(device: str) -> None:
    if device == "cuda" and not gpu_names():
        raise InputError(
            "--device cuda: nvidia-smi finds no GPU on this machine. Install its driver, or use --device cpu."
        )
