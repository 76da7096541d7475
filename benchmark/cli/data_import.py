"""Turn a table of molecules, or a file from dgl.save_graphs, into a dataset."""

import shlex
import warnings
from argparse import ArgumentParser, Namespace

from ...datasets.cache.locations import expanded
from ..text import printable_line
from .options import add_locations


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file", type=expanded, metavar="FILE", help="a CSV or TSV table, gzipped or not, or a file from dgl.save_graphs"
    )
    add("--name", required=True, help="what `run --datasets` will call it")
    add("--label", metavar="COLUMN", help="the column to predict (default: one named 'label')")
    add("--shift", help="scaffold, size, column:NAME or random; optional if the file has a split column")
    add("--smiles", metavar="COLUMN", help="the column of molecules (default: found by its name or contents)")
    add("--threshold", type=float, metavar="VALUE", help="cut a measured label in two: below, and at or above")
    add(
        "--positive",
        action="append",
        default=[],
        metavar="CLASS",
        help="the positive class, against all others (may be repeated); with --threshold, 'above' (default) or 'below'",
    )
    add("--decimal", choices=("point", "comma"), help="the labels' decimal mark, where 1,250 could be read two ways")
    add("--split", metavar="COLUMN", help="the column of train, val and test (default: found), or 'none' to ignore it")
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
    add("--replace", action="store_true", help="discard a different dataset that has this name")
    add_locations(parser)


def execute(args: Namespace) -> int:
    from ...datasets.importing.importers import RowsLeftOutWarning, import_file

    names = ("name", "label", "shift", "smiles", "threshold", "positive", "decimal", "split", "fractions", "seed")
    with warnings.catch_warnings(action="ignore", category=RowsLeftOutWarning):  # The summary lists them.
        imported = import_file(
            args.file,
            **{name: getattr(args, name) for name in names},
            id_fraction=args.id_fraction,
            replace=args.replace,
            cache=args.cache,
            progress=True,
        )
    print("\n".join(map(printable_line, imported.summary.splitlines())))
    cache = f" --cache {shlex.quote(str(args.cache))}" if args.cache else ""
    print(f"Next: graphshift run --datasets {args.name} --out results/{args.name}{cache}")
    return 0
