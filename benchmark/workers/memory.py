"""How much memory this process and its children may use."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil


def memory_limit(root: Path = Path("/")) -> int:
    """In bytes: the machine's memory, or less in a container or a SLURM job."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(root), *_slurm_limits()])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """The limits of this process's control group and of those above it, in versions 1 and 2."""
    try:
        lines = os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        group, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        # A container may see its own group at the top, and none of the folders below.
        for folder in (group, *group.parents):
            with suppress(OSError, ValueError):  # "max" means no limit.
                yield int((root / "sys/fs/cgroup" / controllers / folder / name).read_text())


def _slurm_limits() -> Iterator[int]:
    """Some clusters enforce `--mem` without control groups. Zero means all of the node's memory."""

    def number(name: str) -> int:
        value = os.environ.get(f"SLURM_{name}", "")
        return int(value) if value.isdecimal() else 0

    if megabytes := number("MEM_PER_NODE") or number("MEM_PER_CPU") * number("CPUS_ON_NODE"):
        yield megabytes * 2**20
