"""What is predicted. Each kind of target says how it is learnt, decided and scored."""

from typing import Annotated, TypeAlias

from pydantic import Field

from soundmind.tasks.classes.decider import ClassDecider
from soundmind.tasks.classes.target import Classes
from soundmind.tasks.events.target import EventDecider, Events
from soundmind.tasks.quantity import Quantity, QuantityDecider
from soundmind.tasks.tags import TagDecider, Tags
from soundmind.tasks.target import Target

__all__ = ["TARGETS", "Classes", "Quantity", "StoredDecider", "StoredTarget", "Tags", "Target"]

TARGETS: dict[str, type[Target]] = {
    "classes": Classes,
    "regression": Quantity,
    "tags": Tags,
    "events": Events,
}

StoredTarget: TypeAlias = Annotated[Classes | Quantity | Tags | Events, Field(discriminator="task")]
StoredDecider: TypeAlias = Annotated[
    ClassDecider | QuantityDecider | TagDecider | EventDecider, Field(discriminator="task")
]
