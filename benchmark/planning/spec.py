"""What a worker trains. The recipe that names a run is computed from this, so what is hashed is what runs."""

from typing import Any

from msgspec import Struct

from ...methods import Method
from ...methods.architecture import Architecture
from ...methods.settings import configure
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

    @property
    def has_user_code(self) -> bool:
        """Whether the run may change its process or its data in ways that other runs must not feel."""
        return bool(self.ref.sources)

    def load(self) -> type[Method]:
        """The method's class, with all the code that its run needs imported."""
        return self.ref.load()

    def config(self) -> Any:
        return configure(self.ref.load().Config, self.settings, self.ref.name)

    def recipe(self) -> Recipe:
        settings, architecture, schedule = map(hashed_form, (self.config(), self.architecture, self.schedule))
        method = self.ref.name, self.ref.version
        return Recipe(self.protocol, self.protocol_version, *method, settings, architecture, schedule, self.data)
