"""Python runs this as it starts under the launcher, in the program and in each Python that it starts.

It imports neither ONNX Runtime, NumPy nor clinfer before the program does, as a program may first set the
environment variables that those read. Its annotations are quoted, as an older Python may run it too.
"""

import atexit
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any


class ImportWatcher:
    """Changes ONNX Runtime's session class as soon as it exists, before anything can use it."""

    def __init__(self, launch: "dict[str, Any]") -> None:
        self._launch = launch
        self._is_searching = False

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        if name != "onnxruntime.capi.onnxruntime_inference_collection" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_change(module: ModuleType) -> None:
            from clinfer.ort.sessions import put_clinfer_first

            execute(module)
            put_clinfer_first(module, self._launch["options"], Path(self._launch["records"]))

        spec.loader.exec_module = execute_and_change  # type: ignore[method-assign]
        return spec


def report_at_exit(launch: "dict[str, Any]") -> None:
    # A forked process inherits this handler.
    if os.getpid() == launch["process"]:
        from clinfer.ort.report import finish

        finish(Path(launch["records"]), launch["report"], launch["quiet"])


def run_hidden_namesake() -> None:
    """This file stands before any sitecustomize of the user's or the system's."""
    sys.path[:] = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    this_module = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__) is None:
        sys.modules[__name__] = this_module
    else:
        importlib.import_module(__name__)


def start() -> None:
    launch = json.loads(os.environ.get("CLINFER_ORT_LAUNCH", "{}"))
    # The Python of another environment may have no clinfer.
    if launch.get("prefix") == sys.prefix:
        sys.meta_path.insert(0, ImportWatcher(launch))
        atexit.register(report_at_exit, launch)
    run_hidden_namesake()


start()
