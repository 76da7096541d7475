"""A user's function that makes a dataset: finding it, and calling it so that it gives the same graphs each time."""

import inspect
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from dataclasses import dataclass
from typing import Any, TypeVar

from ..cache.locations import Locations
from ..errors import CannotWrite, GraphshiftError, unknown_name
from . import faults, reference

Result = TypeVar("Result")


@dataclass(frozen=True)
class UserFunction:
    target: str
    """A file's path, or a module's name."""
    name: str

    def find(self) -> tuple[reference.UserCode, Callable[[], Any]]:
        """Import it, and check that it can be called without arguments."""
        faults.refuse_while_loading()
        is_file = reference.is_file(self.target)
        code = reference.from_file(self.target, "dataset") if is_file else reference.from_module(self.target)
        with _contained():
            members = vars(code.load())
        if not callable(function := members.get(self.name)):
            own = [name for name, each in members.items() if name[0] != "_" and _is_from(each, code)]
            if self.name:
                raise unknown_name(f"function of {code.portable},", self.name, own)
            choices = ", ".join(own) or "none"
            raise GraphshiftError(f"Name a function, as in {code.portable}:FUNCTION. Choose from: {choices}.")
        try:
            inspect.signature(function).bind()
        except TypeError as error:
            raise GraphshiftError(f"{code.portable}:{self.name} is called without arguments: {error}.") from None
        return code, function

    def call(self, locations: Locations, finish: Callable[[Any], Result]) -> Result:
        """`finish` takes the function's value, and runs under the same care, since that value may be lazy."""
        code, function = self.find()
        with _contained():
            # A function that calls `load` then follows the command's flags.
            os.environ["GRAPHSHIFT_DATA"], os.environ["GRAPHSHIFT_CACHE"] = str(locations.data), str(locations.cache)
            os.environ["GRAPHSHIFT_OFFLINE"] = str(int(locations.offline))
            try:
                return finish(function())
            except CannotWrite:
                raise
            except (Exception, SystemExit) as error:
                cause = faults.describe_error(error)
                raise GraphshiftError(f"Can't use {code.portable}:{self.name}: {cause}") from error


def _is_from(member: Any, code: reference.UserCode) -> bool:
    """Whether it is a function that this code defines, or a `functools.partial` of one."""
    return callable(member) and getattr(getattr(member, "func", member), "__module__", None) in code.sources


@contextmanager
def _contained() -> Iterator[None]:
    """Start the global random generators from seed 0, and keep standard output for the command's own result."""
    import numpy as np
    import torch

    from ..core.dgl_import import dgl

    with reference.without_side_effects(), redirect_stdout(sys.stderr), ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(np.random.set_state, np.random.get_state())
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        for seed in (random.seed, np.random.seed, torch.default_generator.manual_seed, dgl.seed):
            seed(0)
        yield
