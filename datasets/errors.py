"""Errors that a user can mend, which commands print without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class GraphshiftError(Exception):
    """Bad input or a missing file. The message names the cause and, where there is one, the remedy."""


class CannotWrite(GraphshiftError):
    """The cache or the results folder can't be written. Other datasets would fail too, so a command stops."""


def unknown_name(kind: str, name: str, known: Iterable[str]) -> GraphshiftError:
    """The error for a name that isn't among `known`, with the nearest one suggested."""
    by_lower = {option.lower(): option for option in known}
    nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.4)
    hint = f" Did you mean '{by_lower[nearest[0]]}'?" if nearest else ""
    return GraphshiftError(f"Unknown {kind} '{name}'.{hint} Choose from: {', '.join(by_lower.values()) or 'none'}.")
