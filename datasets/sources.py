"""Every built-in dataset's sources: their files, checksums and addresses. Importing this is cheap."""

from .catalog import FAMILY_OF
from .recipe import Recipe


def recipes(name: str) -> tuple[Recipe, ...]:
    """A built-in dataset's sources, the most official first."""
    family = FAMILY_OF[name].name
    if family in ("tpg", "spmotif"):
        return (Recipe("generated", "rebuilt", "generated, seed 0", f"motifs:build_{family}"),)
    return ()
