"""What a model's tools tell."""

import dataclasses
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Report = TypeVar("Report", bound="DataclassInstance")


@dataclasses.dataclass(frozen=True)
class MemoryNeeds:
    program_bytes: int
    """The weights."""
    network_bytes: int
    """Intermediate tensors and scratch space, for each call that is under way."""
    tensor_bytes: int
    """The inputs and outputs of a call."""
    total_bytes: int


@dataclasses.dataclass(frozen=True)
class VerifyResult:
    """It is true if no fault was found."""

    fault: str | None
    keep_in_f32: list[str]
    """The option that cures an overflow of f16."""
    tolerance: float
    output_errors: dict[str, float]

    def __bool__(self) -> bool:
        return self.fault is None


@dataclasses.dataclass(frozen=True)
class TuneResult:
    trials: int
    default_milliseconds: float
    tuned_milliseconds: float


def report(kind: type[Report], native: object) -> Report:
    """The library's report as a plain value, which prints, compares and pickles."""
    return kind(**{field.name: getattr(native, field.name) for field in dataclasses.fields(kind)})
