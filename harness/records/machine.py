"""The hardware that a record was measured on. Nothing here identifies its owner."""

import contextlib
import functools
import os
import platform
import subprocess
from pathlib import Path

import psutil
from pydantic import BaseModel


class Machine(BaseModel, frozen=True):
    """A computer, in as much detail as tells unlike hardware apart."""

    cpu: str
    cores: int
    memory_gb: int
    system: str

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.memory_gb} GB, {self.system}"


@functools.cache
def this_machine() -> Machine:
    """Describe the computer that this process runs on."""
    return Machine(
        cpu=_cpu_name(),
        cores=os.cpu_count() or 1,
        memory_gb=round(psutil.virtual_memory().total / 2**30),
        system=f"{platform.system()} {platform.machine()}",
    )


def _cpu_name() -> str:
    with contextlib.suppress(OSError, IndexError):
        if psutil.MACOS:
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        after_key = Path("/proc/cpuinfo").read_text().split("model name")[1]
        return after_key.splitlines()[0].strip(" \t:")
    return platform.processor() or platform.machine()
