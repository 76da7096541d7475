"""The built-in datasets' names, and the table columns that they form. Importing this is cheap."""

from dataclasses import dataclass

from .dataset import Metric

_SHIFTS = ("assay", "scaffold", "size")


@dataclass(frozen=True)
class Family:
    """Variants of one dataset, whose average is one column of the leaderboard."""

    name: str
    title: str
    metric: Metric
    variants: tuple[str, ...]
    classes: int = 2


FAMILIES = {
    family.name: family
    for family in (
        Family("tpg", "TPG", "accuracy", ("tpg-0.8-0.6", "tpg-0.8-0.7", "tpg-0.8-0.9", "tpg-0.7-0.9"), 3),
        Family("ec50", "EC50", "roc_auc", tuple(f"ec50-{shift}" for shift in _SHIFTS)),
        Family("ki", "Ki", "roc_auc", tuple(f"ki-{shift}" for shift in _SHIFTS)),
        Family("ki-standin", "Ki stand-in", "roc_auc", tuple(f"ki-standin-{shift}" for shift in _SHIFTS)),
        Family("spmotif", "SP-Motif", "accuracy", ("spmotif-0.33", "spmotif-0.5", "spmotif-0.7", "spmotif-0.9"), 3),
        Family("mnist-75sp", "MNIST-75sp", "accuracy", ("mnist-75sp",), 10),
        Family("graph-sst2", "Graph-SST2", "accuracy", ("graph-sst2",)),
        Family("molhiv", "Molhiv", "roc_auc", ("molhiv",)),
    )
}
FAMILIES |= {
    f"{name}-symmetric": Family(
        f"{name}-symmetric",
        f"{FAMILIES[name].title} symmetric",
        "accuracy",
        tuple(f"{variant}-symmetric" for variant in FAMILIES[name].variants),
        FAMILIES[name].classes,
    )
    for name in ("tpg", "spmotif")
}
FAMILY_OF = {variant: family for family in FAMILIES.values() for variant in family.variants}
