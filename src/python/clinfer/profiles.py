"""Where the time of a run goes."""

import dataclasses
from collections.abc import Mapping

from clinfer import _native
from clinfer.networks import InputsFor


@dataclasses.dataclass(frozen=True)
class Step:
    """One launch of a kernel, timed by the device's clock."""

    kernel: str
    nodes: list[str]
    """The model's nodes that it computes."""
    shape: tuple[int, ...]
    """Of its result."""
    start_milliseconds: float
    milliseconds: float
    operations: float
    """A multiply-add counts as two."""
    bytes: float
    """The least that it must read and write."""


@dataclasses.dataclass(frozen=True)
class Profile:
    """The steps of one run, in their order. It prints as a table, with the slowest first."""

    steps: list[Step]

    @property
    def milliseconds(self) -> float:
        """From the start of the first step to the end of the last. It leaves out the host's copies."""
        return max((step.start_milliseconds + step.milliseconds for step in self.steps), default=0)

    def __str__(self) -> str:
        busy = sum(step.milliseconds for step in self.steps)
        width = max((len(step.kernel) for step in self.steps), default=0)
        lines = [f"{'ms':>9}  {'share':>6}  {'kernel':<{width}}  nodes"]
        for step in sorted(self.steps, key=lambda step: -step.milliseconds):
            nodes = step.nodes if len(step.nodes) <= 3 else [step.nodes[0], "...", step.nodes[-1]]
            share = step.milliseconds / busy if busy else 0
            lines.append(
                f"{step.milliseconds:9.3f}  {share:6.1%}  {step.kernel:<{width}}  {', '.join(nodes)}"
            )
        return "\n".join([*lines, f"{self.milliseconds:9.3f}  in all"])


def median_run(
    program: _native.Program, inputs_for: InputsFor, state: Mapping[str, _native.Memory], runs: int
) -> Profile:
    """Recording times slows a run, so these have a network of their own. Each starts from `state`."""
    network = _native.Network(program, profiling=True)
    inputs = {**inputs_for(network.stream), **state}
    network.run(inputs, has_state=bool(state))  # The first run of a kernel is slow.
    network.prepare(inputs)
    steps = network.steps()
    profiles = []
    for _ in range(runs):
        intervals = network.time_launches(inputs)
        if len(intervals) != len(steps):
            raise _native.UnsupportedError("a profile needs a model that takes the same steps in every run")
        profiles.append(Profile(list(map(_step_of, steps, intervals))))
    return sorted(profiles, key=lambda each: each.milliseconds)[runs // 2]


def _step_of(step: _native.StepInfo, interval: _native.Interval) -> Step:
    return Step(
        step.kernel,
        step.nodes,
        tuple(step.shape),
        interval.start_milliseconds,
        interval.milliseconds,
        step.operations,
        step.bytes,
    )
