"""A method's settings: defaults beside their search ranges, and values read from text."""

import math
from collections.abc import Callable, Mapping
from dataclasses import MISSING, field, fields
from random import Random
from typing import Any, TypeVar, get_type_hints

import msgspec

from ..datasets.errors import GraphshiftError, unknown_name

T = TypeVar("T")


def _searched(default: T, draw: Callable[[Random], T]) -> T:
    return field(default=default, metadata={"draw": draw})


def uniform(low: float, high: float, *, default: float) -> float:
    """A setting that tuning draws evenly between `low` and `high`."""
    return _searched(default, lambda rng: rng.uniform(low, high))


def log_uniform(low: float, high: float, *, default: float) -> float:
    """A setting that tuning draws evenly on a log scale between `low` and `high`."""
    if not 0 < low <= high:
        raise ValueError(f"log_uniform needs 0 < low <= high, not {low} and {high}")
    return _searched(default, lambda rng: math.exp(rng.uniform(math.log(low), math.log(high))))


def choice(*options: T, default: T) -> T:
    """A setting that tuning draws from `options`."""
    return _searched(default, lambda rng: rng.choice(options))


def require(condition: bool, message: str) -> None:
    """Refuse a value from a `Config.__post_init__`."""
    if not condition:
        raise ValueError(message)


def draw(config_type: type, rng: Random) -> dict[str, Any]:
    """One random value for each setting that has a search range."""
    return {each.name: each.metadata["draw"](rng) for each in fields(config_type) if "draw" in each.metadata}


def configure(config_type: type[T], values: Mapping[str, Any], owner: str) -> T:
    """A `Config` with these values, which may be text as typed. `owner` names the method in error messages."""
    known = {each.name: each for each in fields(config_type)}  # type: ignore[arg-type]
    hints, converted = get_type_hints(config_type), {}
    for name, value in values.items():
        if name not in known:
            raise unknown_name(f"setting of {owner}", name, known)
        try:
            converted[name] = msgspec.convert(value, hints[name], strict=False)
        except msgspec.ValidationError as error:
            options = getattr(hints[name], "__args__", ())
            if options and all(isinstance(option, str) for option in options):
                raise unknown_name(f"value for {owner}.{name}", str(value), options) from None
            raise GraphshiftError(f"Bad value '{value}' for {owner}.{name}: {error}.") from None
        if isinstance(converted[name], float) and not math.isfinite(converted[name]):
            raise GraphshiftError(f"Bad value '{value}' for {owner}.{name}: it must be a finite number.")
    for name, each in known.items():
        if name not in converted and each.default is MISSING and each.default_factory is MISSING:
            raise GraphshiftError(f"{owner}.{name} has no default. Give it one, or pass --set {owner}.{name}=VALUE.")
    try:
        return config_type(**converted)
    except ValueError as error:
        raise GraphshiftError(f"Bad setting for {owner}: {error}.") from None
