"""Turns config nodes into objects: ours, PyG's or a user's own. Imports neither torch nor Hydra."""

from sessgnn.parts.digest import code_digest
from sessgnn.parts.importing import (
    import_target,
    importing_from,
    modules_to_trust,
    refuse_untrusted,
)
from sessgnn.parts.part import TARGET, Factory, Names, Part, name_of, targets_in

__all__ = [
    "TARGET",
    "Factory",
    "Names",
    "Part",
    "code_digest",
    "import_target",
    "importing_from",
    "modules_to_trust",
    "name_of",
    "refuse_untrusted",
    "targets_in",
]
