"""Values of `--set` that would give a row its own label and change nothing in its runs."""

import re
from typing import Any

from ...methods import Task
from ...methods.nn.ops import BF16_WIDTH
from ...methods.settings import idle_if
from ..plugins.refs import ClassRef
from ..protocols.schema import Schedule
from .overrides import Overrides


def idle_settings(ref: ClassRef, config: Any, task: Task, schedule: Schedule, overrides: Overrides) -> dict[str, str]:
    """Those of `overrides`, each with the reason, in words that follow the method's name."""
    groups = {"": overrides.settings, "schedule.": overrides.schedule, "network.": overrides.network}
    given = [group + name for group, names in groups.items() for name in names]
    never_stops = schedule.select == "last" or schedule.min_epochs >= schedule.epochs
    width = max(task.architecture.generator.width, task.architecture.classifier.width)
    narrow = schedule.precision == "bf16" and width < BF16_WIDTH
    no_steps = schedule.upsample > 1 and not ref.load().takes_steps
    idle = {
        **(_declared(ref, config, task) if given else {}),
        **idle_if(task.level == "node", "a node task pools nothing", "network.pool"),
        **idle_if(never_stops, "this schedule never stops early", "schedule.patience"),
        **idle_if(no_steps, "it takes no steps of its own", "schedule.upsample"),
        **idle_if(narrow, f"layers narrower than {BF16_WIDTH} stay in fp32", "schedule.precision"),
    }
    return {name: f"ignores {name.rpartition('.')[2]}: {idle[name]}" for name in given if name in idle}


def _declared(ref: ClassRef, config: Any, task: Task) -> dict[str, str]:
    cls = ref.load()
    declaring: Any = next(base for base in cls.__mro__ if "idle_settings" in vars(base))
    if not declaring.__module__.startswith("graphshift."):
        return cls.idle_settings(config, task)
    if not isinstance(config, declaring.Config):
        return {}
    # A plug-in may have a use of its own for a setting that its built-in base ignores.
    if ref.live:
        return {}
    read = {name for source in ref.sources.values() for name in re.findall(r"config\.(\w+)", source.text)}
    return {name: reason for name, reason in cls.idle_settings(config, task).items() if name not in read}
