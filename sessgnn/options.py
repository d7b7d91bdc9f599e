"""Checks options from a config or a saved model against the signature that will receive them."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import ConfigDict, ValidationError, create_model

from sessgnn.errors import SessgnnError

T = TypeVar("T")

_RULES = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


def check_names(names: Iterable[str], known: Collection[str], prefix: str = "") -> None:
    for name in names:
        if name not in known:
            close = get_close_matches(str(name), known, n=1)
            hint = f" Did you mean '{prefix}{close[0]}'?" if close else ""
            choices = ", ".join(known) or "none"
            raise SessgnnError(f"Unknown option '{prefix}{name}'.{hint} Options here: {choices}.")


def check_options(
    target: Callable[..., Any], options: Mapping[str, Any], group: str = "", **given: Any
) -> None:
    """Raises unless ``target(**given, **options)`` fits the names and annotations of ``target``.

    Messages spell an option as users type it: ``group.name``.
    """
    prefix = f"{group}." if group else ""
    fields: dict[str, Any] = {
        name: (
            Any if parameter.annotation is parameter.empty else parameter.annotation,
            ... if parameter.default is parameter.empty else parameter.default,
        )
        for name, parameter in inspect.signature(target).parameters.items()
        if name not in given
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    check_names(options, fields, prefix)
    try:
        create_model("Options", __config__=_RULES, **fields)(**options)
    except ValidationError as error:
        fault = error.errors()[0]
        value = "" if fault["type"] == "missing" else f"={fault['input']}"
        raise SessgnnError(
            f"Bad option '{prefix}{fault['loc'][0]}{value}': {fault['msg']}."
        ) from None


def build(target: Callable[..., T], options: Mapping[str, Any], group: str = "", **given: Any) -> T:
    """Calls ``target(**given, **options)`` once the options fit its signature."""
    check_options(target, options, group, **given)
    try:
        return target(**given, **options)
    except ValueError as error:  # Layers and losses check their own ranges, without pydantic.
        raise SessgnnError(f"Bad option in '{group}': {error}.") from None


def look_up(
    registry: Mapping[str, T], options: Mapping[str, Any], group: str, key: str = "name"
) -> tuple[T, dict[str, Any]]:
    """Returns the registry entry that ``options[key]`` names, and the other options."""
    rest = dict(options)
    name = rest.pop(key, None)
    if not isinstance(name, str) or name not in registry:
        raise SessgnnError(f"Bad option '{group}.{key}={name}': choose from {', '.join(registry)}.")
    return registry[name], rest
