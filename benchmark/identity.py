"""The form in which settings enter a run's id, so that adding a setting outdates no record."""

from dataclasses import MISSING, fields
from typing import Any

import msgspec

from .records import plain

# The fields that record format 1 hashed, by the class that declares them. Never add to this list.
_FORMAT_1 = {
    "Schedule": "batch_size lr weight_decay epochs min_epochs patience subset",
    "SubgraphMethod.Config": "mode ratio",
    "IRM.Config": "weight environments",
    "VREx.Config": "weight environments",
    "GroupDRO.Config": "step",
    "DIR.Config": "alpha cap_mean variance",
    "GIL.Config": "weight clusters gradients",
    "CIGA.Config": "variant alpha beta contrast",
    "GALA.Config": "alpha assistant keep proxy clusters upsample warmup contrast",
    "DLG.Config": "alpha consistency candidates temperature sample stop_target classifier_input inference shared_mlp "
    "scaled",
    "DLGPlus.Config": "correction average",
    "JTT.Config": "assistant_epochs upsample",
    "LogitCorrection.Config": "assistant assistant_epochs weight",
}


def hashed_form(value: Any) -> dict[str, Any]:
    """A `Config` or a schedule as JSON, without the fields that graphshift added after format 1 and are at default.

    To change the default of such a field is to change results: raise the method's or the protocol's version with it.
    """
    cls = type(value)
    declared = msgspec.structs.fields(cls) if isinstance(value, msgspec.Struct) else fields(cls)
    unchanged = {
        field.name
        for field in declared
        if _added_later(cls, field.name) and getattr(value, field.name) == _default(field)
    }
    return {name: each for name, each in plain(value).items() if name not in unchanged}


def _added_later(cls: type, name: str) -> bool:
    """A plug-in's own fields always count, as they did in format 1."""
    owner = next(base for base in cls.__mro__ if name in vars(base).get("__annotations__", {}))
    return owner.__module__.startswith("graphshift.") and name not in _FORMAT_1.get(owner.__qualname__, "").split()


def _default(field: Any) -> Any:
    return field.default if field.default_factory in (MISSING, msgspec.NODEFAULT) else field.default_factory()
