"""What a worker trains. The recipe that names a run is computed from this, so what is hashed is what runs."""

from typing import Any

from msgspec import Struct

from ...methods import Method
from ...methods.architecture import Architecture
from ...methods.settings import configure
from ..plugins.backbones import BackboneRef, load_together
from ..plugins.registry import MethodRef
from ..protocols.schema import Schedule
from ..storage.records import Data, Recipe
from .hashing import hashed_form


class RunSpec(Struct, frozen=True):
    protocol: str
    protocol_version: int
    ref: MethodRef
    settings: dict[str, Any]
    """The values that the protocol, the user or tuning gave. The others keep their defaults."""
    architecture: Architecture
    schedule: Schedule
    data: Data
    backbones: tuple[BackboneRef, ...] = ()
    """The user's own, which `architecture` names."""

    @property
    def has_user_code(self) -> bool:
        """Whether the run may change its process or its data in ways that other runs must not feel."""
        return bool(self.ref.sources or self.backbones)

    def load(self) -> tuple[type[Method], Any]:
        """The method's class and its `Config`, with all the code that the run needs imported."""
        cls = self.ref.load(load_together(self.backbones, self.ref.sources))
        return cls, configure(cls.Config, self.settings, self.ref.name)

    def config(self) -> Any:
        return configure(self.ref.load().Config, self.settings, self.ref.name)

    def recipe(self) -> Recipe:
        settings, architecture, schedule = map(hashed_form, (self.config(), self.architecture, self.schedule))
        method = self.ref.name, self.ref.version
        return Recipe(self.protocol, self.protocol_version, *method, settings, architecture, schedule, self.data)
