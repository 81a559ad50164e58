"""Giving clinfer the first choice of nodes in every session of ONNX Runtime."""

import contextlib
import functools
import json
import os
import time
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import clinfer
from clinfer.ort import get_ep_name, get_ep_names, register, require_release
from clinfer.ort.report import PROVIDER_SUFFIX, SESSION_SUFFIX


def put_clinfer_first(module: Any, options: Mapping[str, str], records: Path) -> None:
    """Changes this module's `InferenceSession` in place. Each session leaves files in `records`."""
    # The constructor and `set_providers` both come through here.
    create = module.InferenceSession._create_inference_session

    @functools.wraps(create)
    def create_with_clinfer(session: Any, providers: Any, provider_options: Any, *more: Any) -> None:
        # Threads and processes make sessions side by side.
        record = records / f"{time.monotonic_ns():020}-{os.getpid()}-{id(session)}"
        obstacle = _obstacle(session, providers)
        if obstacle is None:
            names, settings = _with_clinfer(module, providers or _usual_providers(session), provider_options)
            settings[0] |= {**options, "report": str(record.with_suffix(PROVIDER_SUFFIX))}
            providers, provider_options = names, settings
        try:
            create(session, providers, provider_options, *more)
        except Exception as failure:
            # After any other failure, ONNX Runtime tries again without clinfer.
            if "clinfer's option" in str(failure):
                raise SystemExit(str(failure)) from None
            session._clinfer_failure = str(failure)
            raise
        facts = {"model": _model_of(session), "providers": session.get_providers(), "obstacle": obstacle}
        # The folder is gone if this process has outlived the program.
        with contextlib.suppress(OSError):
            record.with_suffix(SESSION_SUFFIX).write_text(json.dumps(facts))

    module.InferenceSession._create_inference_session = create_with_clinfer


def _obstacle(session: Any, providers: Any) -> str | None:
    """Why this session has to do without clinfer. Otherwise the provider is now registered."""
    import onnxruntime

    if providers is not None and providers is getattr(session, "_fallback_providers", None):
        failure = vars(session).pop("_clinfer_failure", "a run failed")
        return f"ONNX Runtime fell back on its own providers: {failure}"
    if session._sess_options is not None and session._sess_options.optimized_model_filepath:
        return "the session saves its optimized model, which cannot hold the nodes of a plugin"
    if not providers and session._sess_options is not None and session._sess_options.has_providers():
        return "the session's options bring providers, which a list of others would replace"
    try:
        # Earlier releases take no plugin in a list of providers.
        require_release(onnxruntime.__version__, "1.25.1", "the launcher")
    except clinfer.UnsupportedError as failure:
        warnings.warn(f"clinfer is not used: {failure}", RuntimeWarning, stacklevel=1)
        return str(failure)
    register()
    return None


def _usual_providers(session: Any) -> list[str]:
    """ONNX Runtime warns if the CPU's provider gets a node without being named, unless that is forbidden."""
    with contextlib.suppress(AttributeError, RuntimeError):  # There are no options, or no such entry.
        if session._sess_options.get_session_config_entry("session.disable_cpu_ep_fallback") == "1":
            return []
    return ["CPUExecutionProvider"]


def _with_clinfer(module: Any, providers: Any, options: Any) -> tuple[list[str], list[dict[str, str]]]:
    """The program's providers and their options, with clinfer moved or added to the front."""
    # All count as available here, as ONNX Runtime warns of the others when it gets the new list.
    named = [each[0] if isinstance(each, tuple) else each for each in providers or ()]
    names, settings = module.check_and_normalize_provider_args(providers, options, named)
    first = next((name for name in names if name in get_ep_names()), get_ep_name())
    chosen: dict[str, dict[str, str]] = {first: {}} | dict(zip(names, settings, strict=True))
    return list(chosen), list(chosen.values())


def _model_of(session: Any) -> str:
    return session._model_path or f"a model of {len(session._model_bytes)} bytes"
