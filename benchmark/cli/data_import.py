"""Turn a file of molecules, graphs or labelled nodes into a dataset."""

import shlex
import warnings
from argparse import ArgumentParser, Namespace

from ...datasets.cache.locations import expanded
from ...datasets.errors import GraphshiftError
from ..text import printable_line
from .options import add_locations

_NOT_FOR_NODES = (
    *("task", "shift", "smiles", "sheet", "threshold", "positive", "ignore", "qualifier", "decimal", "rationale"),
    *("fractions", "id_fraction", "seed"),
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        metavar="FILE",
        help="a CSV, TSV, SD or .xlsx file of molecules, a file from dgl.save_graphs, or a folder in the TU format",
    )
    add("--name", required=True, help="what `run --datasets` will call it")
    add(
        "--label",
        nargs="+",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the column to predict, or several endpoints (default: one named 'label')",
    )
    add("--task", default="classification", help="classification (default), or regression to predict measurements")
    add("--shift", help="scaffold, size, column:NAME or random; optional if the file has a split column")
    add("--smiles", metavar="COLUMN", help="the column of molecules (default: found by its name or contents)")
    add("--sheet", metavar="NAME", help="a workbook's sheet (default: the one with molecules)")
    add("--threshold", type=float, metavar="VALUE", help="cut a measured label in two: below, and at or above")
    add(
        "--positive",
        action="append",
        default=[],
        metavar="CLASS",
        help="the positive class, against all others (may be repeated); with --threshold, 'above' (default) or 'below'",
    )
    add("--ignore", action="append", default=[], metavar="CLASS", help="a label to leave out (may be repeated)")
    add(
        "--qualifier",
        action="append",
        default=[],
        metavar="COLUMN",
        help="the column with a measurement's sign, such as > (default: found), or 'none'; once for each label",
    )
    add("--rationale", metavar="FIELD", help="for graphs, the edge field that marks the true rationale with 1")
    add("--decimal", choices=("point", "comma"), help="the labels' decimal mark, where 1,250 could be read two ways")
    add(
        "--split",
        metavar="COLUMN",
        help="the column of train, val and test (default: found), or 'none' to ignore it; with --nodes, "
        "each graph's split, as in train,train,val,test",
    )
    add(
        "--fractions",
        type=float,
        nargs=3,
        default=(80, 10, 10),
        metavar=("TRAIN", "VAL", "TEST"),
        help="the splits' shares (default: 80 10 10)",
    )
    add(
        "--id-fraction",
        type=float,
        metavar="SHARE",
        help="hold out this share of train, at random, for each of id_val and id_test (default: none)",
    )
    add("--seed", type=int, default=0, help="for a random split (default: 0)")
    add("--nodes", action="store_true", help="a node task: the graphs' nodes have the labels and the masks")
    add("--inductive", action="store_true", help="with --nodes, hide the validation and test nodes from training")
    add("--replace", action="store_true", help="discard a different dataset that has this name")
    add_locations(parser)


def execute(args: Namespace) -> int:
    from ...datasets.importing.importers import ImportedDataWarning, import_file
    from ...datasets.importing.nodes import import_nodes

    file = _file_after_labels(args.label) if args.file is None else args.file
    labels = [name for names in args.label for name in names]
    shared = {name: getattr(args, name) for name in ("name", "split", "replace", "cache")}
    _check_level(args, labels)
    with warnings.catch_warnings(action="ignore", category=ImportedDataWarning):  # The summary has them.
        if args.nodes:
            imported = import_nodes(file, label=next(iter(labels), None), inductive=args.inductive, **shared)
        else:
            others = {name: getattr(args, name) for name in _NOT_FOR_NODES}
            imported = import_file(file, label=labels, progress=True, **shared, **others)
    print("\n".join(map(printable_line, imported.summary.splitlines())))
    cache = f" --cache {shlex.quote(str(args.cache))}" if args.cache else ""
    print(f"Next: graphshift run --datasets {args.name} --out results/{args.name}{cache}")
    return 0


def _check_level(args: Namespace, labels: list[str]) -> None:
    if args.inductive and not args.nodes:
        raise GraphshiftError("--inductive is for node tasks, so it needs --nodes.")
    if args.nodes:
        add_arguments(defaults := ArgumentParser())
        if given := [name for name in _NOT_FOR_NODES if getattr(args, name) != defaults.get_default(name)]:
            raise GraphshiftError(
                f"--{given[0].replace('_', '-')} doesn't go with --nodes, which reads classes and masks."
            )
        if len(labels) > 1:
            raise GraphshiftError("A node task has one label, so give --label one field.")


def _file_after_labels(labels: list[list[str]]) -> str:
    """In `--label active assay.csv`, the file has been read as one more label. This takes it back."""
    for names in labels:
        if len(names) > 1 and (len(labels) == 1 or expanded(names[-1]).exists()):
            return names.pop()
    raise GraphshiftError("Name the file to import, as in: graphshift data import FILE --name NAME.")
