"""Which devices this machine has, found without starting a framework."""

import subprocess

from harness.errors import InputError


def gpu_names() -> list[str]:
    """Return the names of the NVIDIA GPUs. There are none if nvidia-smi is missing or fails."""
    query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    try:
        output = subprocess.check_output(query, text=True, stderr=subprocess.DEVNULL, timeout=20)
    except (OSError, subprocess.SubprocessError):
        return []
    return output.splitlines()


def require_device(device: str) -> None:
    """Raise an InputError if this machine lacks the device."""
    if device == "cuda" and not gpu_names():
        raise InputError(
            "--device cuda: nvidia-smi finds no GPU on this machine. "
            "Install its driver, or use --device cpu."
        )
