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
    cpu: str
    cores: int
    memory_gb: int
    system: str

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.memory_gb} GB, {self.system}"


@functools.cache
def this_machine() -> Machine:
    return Machine(
        cpu=_cpu_name(),
        cores=os.cpu_count() or 1,
        memory_gb=round(psutil.virtual_memory().total / 2**30),
        system=f"{platform.system()} {platform.machine()}",
    )


def _cpu_name() -> str:
    with contextlib.suppress(OSError, IndexError):
        if psutil.MACOS:
            return subprocess.check_output(
                ["sysctl", "-n", "machdep.cpu.brand_string"], text=True
            ).strip()
        return (
            Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip(" \t:")
        )
    return platform.processor() or platform.machine()
