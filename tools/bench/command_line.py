"""Calling the `clinfer` program."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class ClinferError(Exception):
    pass


@dataclass(frozen=True)
class Clinfer:
    program: Path
    timeout_seconds: float = 600

    def __call__(self, *arguments: object) -> str:
        """Returns what the command printed. Its warnings and errors pass through."""
        command = [str(word) for word in (self.program, *arguments)]
        try:
            return subprocess.check_output(command, text=True, timeout=self.timeout_seconds)
        except (OSError, subprocess.SubprocessError) as error:
            raise ClinferError(str(error)) from error

    def attempt(self, *arguments: object) -> subprocess.CompletedProcess[str]:
        """For a command that may fail: its status and messages. Raises `subprocess.TimeoutExpired`."""
        command = [str(word) for word in (self.program, *arguments)]
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=self.timeout_seconds
        )

    def json(self, *arguments: object) -> Any:
        return json.loads(self(*arguments, "--json"))

    def find_device(self, wanted: str | None) -> dict[str, Any]:
        """The entry of `clinfer devices` for an id, "gpu" or "cpu". By default a GPU, else a CPU device."""
        devices: list[dict[str, Any]] = self.json("devices")
        wanted = wanted or os.environ.get("CLINFER_DEVICE")
        for choice in [wanted] if wanted else ["gpu", "cpu"]:
            for device in devices:
                if choice in (device["id"], device["type"]):
                    return device
        present = ", ".join(f"{device['id']} ({device['type']})" for device in devices) or "none"
        raise ClinferError(f"found no device '{wanted or 'gpu or cpu'}'; the devices are: {present}")
