"""Imports what a ``_target_`` names, and decides which of them a saved model may name."""

import importlib
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from sessgnn.errors import SessgnnError

LIBRARIES = ("sessgnn", "torch", "torch_geometric", "lightning")

# Their layers, transforms and models only build tensors. FusedGATConv also imports a package.
_SAFE = ("sessgnn.nn", "sessgnn.transforms", "sessgnn.models", "torch_geometric.nn.conv")
_UNSAFE = ("FusedGATConv",)
_SAFE_BASES = ("torch.nn.modules.module.Module", "torch_geometric.transforms.base_transform.")

_users_folder: ContextVar[Path | None] = ContextVar("users_folder", default=None)


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Looks for users' modules there, for a job that runs in another folder than its command."""
    token = _users_folder.set(folder)
    try:
        yield
    finally:
        _users_folder.reset(token)


def import_target(target: Any, group: str) -> Callable[..., Any]:
    """``module.Name``, with the current folder importable as under ``python -m``."""
    module_name, _, name = str(target).rpartition(".")
    fault = f"Bad option '{group}._target_={target}'"
    if not all(word.isidentifier() for word in (*module_name.split("."), name)):
        raise SessgnnError(f"{fault}: name a class as module.Class.")
    folder = str(_users_folder.get() or Path.cwd())
    if module_name not in sys.modules and not is_within(module_name, LIBRARIES):
        if folder not in sys.path:
            sys.path.insert(0, folder)
        importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise SessgnnError(f"{fault}: {error}, installed or in {folder}.") from error
    found = getattr(module, name, None)
    if not callable(found):
        where = getattr(module, "__file__", None) or module_name
        raise SessgnnError(f"{fault}: there is no class or function {name} in {where}.")
    return found


def modules_to_trust(targets: Iterable[Any]) -> list[str]:
    """What a caller must list to load a model that names those targets. It imports them."""
    modules = []
    for target in targets:
        if not _is_safe(str(target)):
            modules += [str(target).rpartition(".")[0], import_target(target, "model").__module__]
    return [m for m in dict.fromkeys(modules) if not is_within(m, set(modules) - {m})]


def refuse_untrusted(targets: Iterable[Any], trusted: Collection[str]) -> None:
    """Raises unless each target is safe, or is defined in a trusted module or package. Nothing is
    imported until all their names have passed."""
    unsafe = [str(target) for target in targets if not _is_safe(str(target))]
    for target in unsafe:
        _require_trust(target, target.rpartition(".")[0] or target, trusted)
    for target in unsafe:  # Trusting a module is not trusting all that it imports.
        _require_trust(target, str(import_target(target, "model").__module__), trusted)


def _require_trust(target: str, module: str, trusted: Collection[str]) -> None:
    if not is_within(module, trusted):
        raise SessgnnError(
            f"it names {target!r}, and loading would run code from the module {module!r}. If you "
            f"trust that module, pass --trusted {module}, or in Python trusted=[{module!r}]."
        )


def _is_safe(target: str) -> bool:
    """Looks only at what is imported already."""
    module_name, _, name = target.rpartition(".")
    if not is_within(module_name, ("sessgnn", "torch_geometric.nn")) or name in _UNSAFE:
        return False
    found = getattr(sys.modules.get(module_name), "__dict__", {}).get(name)
    if not isinstance(found, type) or not is_within(found.__module__, _SAFE):
        return False
    return any(f"{c.__module__}.{c.__name__}".startswith(_SAFE_BASES) for c in found.__mro__)


def is_within(module: str, packages: Iterable[str]) -> bool:
    return any(module == package or module.startswith(f"{package}.") for package in packages)
