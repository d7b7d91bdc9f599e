"""Builds a model from a name and JSON arguments, which is all that a saved model holds."""

from collections.abc import Callable, Mapping
from importlib.metadata import entry_points
from typing import Any, TypeVar

from sessgnn.errors import SessgnnError
from sessgnn.models import counting, neighbours, sequences, srgnn
from sessgnn.models.base import Model, SessionModel
from sessgnn.models.blend import Blend
from sessgnn.models.fgnn import FGNN
from sessgnn.models.gcegnn import GCEGNN
from sessgnn.models.lessr import LESSR
from sessgnn.models.repeat import WithRepeatHead
from sessgnn.models.sgnn_hn import SGNNHN
from sessgnn.models.two_view import COTREC, DHCN
from sessgnn.options import build, look_up

ENTRY_POINTS = "sessgnn.models"

MODELS: dict[str, type[Model]] = {
    "sgnn_hn": SGNNHN,
    "cotrec": COTREC,
    "dhcn": DHCN,
    "srgnn": srgnn.SRGNN,
    "niser": srgnn.NISER,
    "gcsan": srgnn.GCSAN,
    "tagnn": srgnn.TAGNN,
    "gcegnn": GCEGNN,
    "lessr": LESSR,
    "fgnn": FGNN,
    "gru4rec": sequences.GRU4Rec,
    "narm": sequences.NARM,
    "stamp": sequences.STAMP,
    "sasrec": sequences.SASRec,
    "fpmc": sequences.FPMC,
    "pop": counting.Popularity,
    "spop": counting.SessionPopularity,
    "recent": counting.Recent,
    "itemknn": counting.ItemKNN,
    "sr": counting.SequentialRules,
    "vsknn": neighbours.VSKNN,
    "stan": neighbours.STAN,
}
HEADS = {"repeat": WithRepeatHead}

_MIX_OPTIONS = ("weight", "floor", "count_weight")

ModelClass = TypeVar("ModelClass", bound=type[Model])


def register_model(name: str) -> Callable[[ModelClass], ModelClass]:
    """A class decorator that makes a model of your own known by ``name``, in this process."""

    def register(model_class: ModelClass) -> ModelClass:
        # By name, so that a notebook's cell can run again.
        if name in MODELS and MODELS[name].__module__ != model_class.__module__:
            raise SessgnnError(f"There already is a model named {name!r}.")
        MODELS[name] = model_class
        return model_class

    return register


def model_names() -> list[str]:
    """Those of ``MODELS``, and those that installed packages offer."""
    return list(dict.fromkeys([*MODELS, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def find_model(config: Mapping[str, Any], group: str) -> tuple[type[Model], dict[str, Any]]:
    """The class that ``config["name"]`` names, and the other entries."""
    name = config.get("name")
    if isinstance(name, str) and name not in MODELS:
        for offer in entry_points(group=ENTRY_POINTS, name=name):
            MODELS[name] = offer.load()
    return look_up(MODELS, config, group)


def build_model(config: Mapping[str, Any], num_items: int) -> Model:
    """Builds the model that ``config["name"]`` names, with the other entries as its arguments. The
    entries ``head`` and ``blend`` name and configure those parts in the same way."""
    model_class, options = find_model(config, "model")
    head, blend = options.pop("head", None), options.pop("blend", None)
    model = build(model_class, options, "model", num_items=num_items)
    if (head or blend) and not isinstance(model, SessionModel):
        raise SessgnnError(f"{config['name']} only counts, so it takes no 'head' and no 'blend'.")
    if head:
        head_class, options = look_up(HEADS, head, "head")
        model = build(head_class, options, "head", encoder=model)
    if blend:
        baseline_class, options = find_model(blend, "blend")
        if not issubclass(baseline_class, counting.CountingModel):
            raise SessgnnError(f"Bad option 'blend.name={blend['name']}': it must only count.")
        mix: dict[str, Any] = {key: options.pop(key) for key in _MIX_OPTIONS if key in options}
        baseline = build(baseline_class, options, "blend", num_items=num_items)
        model = build(Blend, mix, "blend", network=model, baseline=baseline)
    return model
