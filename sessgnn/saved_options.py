"""Makes ``init=RUN/model`` choose the saved model's options too."""

import json
import re
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString

from sessgnn.migrations import model_of_format_1
from sessgnn.runs import flatten, read_document

_ADD_ONS = ("features", "head", "blend", "rerank")


def with_saved_options(overrides: list[str]) -> list[str]:
    """They go first, so that typed ones win. A model with classes of the user's own gets none:
    its folder must not decide what is imported, so the command names it as it did before."""
    typed = [text for text in overrides if text.startswith("init=")]
    if not typed or typed[-1] == "init=null":
        return overrides
    overrides = ["update=gentle", *overrides]
    path = OverridesParser.create().parse_override(typed[-1]).value()
    manifest = Path(str(path)).expanduser() / "model.json"
    if not manifest.is_file():  # A sweep over several, or a fault that loading will name.
        return overrides
    saved = read_document(manifest)
    model = saved.get("model", {})
    model = model_of_format_1(model) if saved.get("format_version") == 1 else model
    options = flatten(model)
    if re.search(r"_target_|\$\{", json.dumps(model)) or not all(
        re.fullmatch(r"[\w.]+", k) for k in options
    ):
        return overrides
    if any(
        text.startswith("model=") and text != f"model={model.get('name')}" for text in overrides
    ):
        return overrides
    chosen = [f"model={_written(model.get('name'))}"]
    for key, value in options.items():
        if key != "name":
            group = "" if key.partition(".")[0] in _ADD_ONS else "model."
            chosen.append(f"++{group}{key}={_written(value)}")
    return chosen + overrides


def _written(value: Any) -> str:
    if isinstance(value, str):
        return value if value.isidentifier() else QuotedString(value, Quote.single).with_quotes()
    return json.dumps(value, separators=(",", ":"))
