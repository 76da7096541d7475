"""The candidates of a random search, which gives every method the same budget."""

import math
from collections.abc import Iterator
from random import Random
from typing import Any

from ...datasets.errors import GraphshiftError
from ...methods.settings import configure, draw
from .overrides import Overrides

LEARNING_RATES = (1e-4, 1e-2)
WEIGHT_DECAYS = (0.0, 1e-6, 1e-5, 1e-4)
_REDRAWS = 100


def candidates(config_type: type, name: str, defaults: Overrides, fixed: Overrides, count: int) -> Iterator[Overrides]:
    """The defaults, then seeded draws that leave the `fixed` values alone. A larger count only adds to a smaller one.

    Trial k has the same optimiser values for every method, so that none is luckier in them than another.
    """
    yield defaults
    for trial in range(1, count):
        rng = Random(f"optimiser {trial}")
        lr = math.exp(rng.uniform(*map(math.log, LEARNING_RATES)))
        schedule = defaults.schedule | _rounded({"lr": lr, "weight_decay": rng.choice(WEIGHT_DECAYS)}) | fixed.schedule
        rng = Random(f"settings {trial}")
        for attempt in range(1, _REDRAWS + 1):
            settings = defaults.settings | _rounded(draw(config_type, rng)) | fixed.settings
            try:
                configure(config_type, settings, name)
                break
            except GraphshiftError as error:
                # Ranges are independent, so a `Config` may refuse some of their combinations.
                if attempt == _REDRAWS:
                    raise GraphshiftError(f"The search ranges of {name} give no allowed values. {error}") from None
        yield Overrides(settings, schedule, defaults.network)


def _rounded(values: dict[str, Any]) -> dict[str, Any]:
    """Four digits can be typed into `--set`, and don't depend on the last bit of a machine's `exp`."""
    return {name: float(f"{value:.4g}") if isinstance(value, float) else value for name, value in values.items()}
