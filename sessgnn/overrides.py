"""Takes paths and column names as they are typed, where Hydra's grammar would refuse or change
them: ``clicks (1).csv``, ``données.csv``, ``2024_03_05``."""

import os
import re
from collections.abc import Iterable

from hydra.core.override_parser.types import Quote, QuotedString

_TEXT_KEY = re.compile(
    r"\+{0,2}(init|hydra\.(run|sweep)\.dir|data\.(\w*path|\w+_col|root|cache_dir|name|time_format|"
    r"separator|\w*events|columns|item_features|text_model))"
)
_SAFE = re.compile(r"[A-Za-z/][A-Za-z0-9_./-]*")
_HYDRAS_OWN = re.compile(r"""^(['"]).*\1$|\$\{|^(choice|sort|shuffle)\(.*\)$|\\[ =,()\[\]{}:]""")


def as_typed(overrides: Iterable[str], is_sweep: bool = False) -> list[str]:
    """Quotes those values. What is quoted or escaped already stays, as do a sweep's commas."""
    return [_quoted(override, is_sweep) for override in overrides]


def _quoted(override: str, is_sweep: bool) -> str:
    key, equals, value = override.partition("=")
    if not equals or not _TEXT_KEY.fullmatch(key):
        return override
    if os.path.exists(os.path.expanduser(value)) and key.endswith(("path", "dir", "init")):  # noqa: PTH110, PTH111
        return f"{key}={_text(value)}"
    if _HYDRAS_OWN.search(value) or re.search(r"""(^|[,\[])\s*['"]""", value):
        return override
    if value.startswith("[") and value.endswith("]"):
        return f"{key}={re.sub(r'[^],[]+', _element, value)}"
    is_swept = is_sweep and not key.endswith((".dir", "separator"))
    return f"{key}={','.join(map(_text, value.split(',') if is_swept else [value]))}"


def _element(found: re.Match[str]) -> str:
    text = found[0].strip()
    return text if not text or re.fullmatch(r"[1-9]\d*|0", text) else _text(text)


def _text(value: str) -> str:
    is_safe = _SAFE.fullmatch(value) and value.lower() not in ("inf", "nan")
    return value if is_safe else QuotedString(value, Quote.single).with_quotes()
