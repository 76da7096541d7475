"""Flags that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ...datasets.cache.locations import expanded
from ..protocols.loader import load_protocol

DEFAULT_PROTOCOL = "laptop"


def add_locations(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("where data lives")
    group.add_argument("--data", type=expanded, metavar="DIR", help="folder of raw files (default: $GRAPHSHIFT_DATA)")
    group.add_argument(
        "--cache",
        type=expanded,
        metavar="DIR",
        help="folder for downloads and built datasets (default: $GRAPHSHIFT_CACHE, or your user data folder)",
    )
    group.add_argument(
        "--offline", action="store_true", default=None, help="download nothing (also GRAPHSHIFT_OFFLINE=1)"
    )


def add_out(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--protocol",
        default=DEFAULT_PROTOCOL,
        metavar="NAME",
        help="quick, laptop, paper or ./file.toml (default: %(default)s)",
    )
    parser.add_argument("--out", type=expanded, metavar="DIR", help="the results folder (default: results/PROTOCOL)")


def out_folder(args: Namespace) -> Path:
    protocol = load_protocol(args.protocol)
    return args.out or Path("results", protocol.name)
