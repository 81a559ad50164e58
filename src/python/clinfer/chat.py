"""Writing a conversation as a model's chat template wants it. It needs jinja2."""

import json
import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

import jinja2
import jinja2.sandbox

from clinfer._native import InvalidInputError
from clinfer.exports import read_json


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _as_json(value: Any, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, **{"ensure_ascii": False, **options})


def _template_in(folder: Path, config: Mapping[str, Any]) -> str | None:
    if (file := folder / "chat_template.jinja").is_file():
        try:
            return file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InvalidInputError(f"{file} is not valid UTF-8") from None
    found = config.get("chat_template")
    if isinstance(found, list):
        found = next((each.get("template") for each in found if each.get("name") == "default"), None)
    return found if isinstance(found, str) else None


def chat_prompt(folder: Path, messages: Sequence[Mapping[str, str]]) -> str | None:
    """The text up to where the assistant answers, with its special tokens. None if there is no template."""
    config = read_json(folder / "special_tokens_map.json") | read_json(folder / "tokenizer_config.json")
    template = _template_in(folder, config)
    if template is None:
        return None
    tokens = {
        name: value.get("content") if isinstance(value, dict) else value
        for name, value in config.items()
        if name.endswith("_token")
    }
    # A template is a stranger's code.
    sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    sandbox.globals.update(raise_exception=_refuse, strftime_now=time.strftime)
    sandbox.filters["tojson"] = _as_json
    # This block only marks the assistant's words, for training.
    template = re.sub(r"(\{%-?\s*(?:end)?)generation(\s*-?%\})", r"\1with\2", template)
    try:
        return str(
            sandbox.from_string(template).render(
                tokens, messages=messages, add_generation_prompt=True, tools=None, documents=None
            )
        )
    except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as failure:
        raise InvalidInputError(f"the chat template of {folder}: {failure}") from None
