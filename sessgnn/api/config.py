from typing import Any, cast

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.singleton import Singleton
from hydra.core.utils import JobRuntime
from hydra.errors import HydraException
from hydra.version import VersionBase
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sessgnn.errors import SessgnnError


def compose_config(*overrides: str) -> dict[str, Any]:
    """What ``sessgnn train`` would compose. Leaves a running Hydra app as it was."""
    state = Singleton.get_state()
    of_the_app = (GlobalHydra, JobRuntime, VersionBase)
    others = {kind: value for kind, value in state["instances"].items() if kind not in of_the_app}
    Singleton.set_state({**state, "instances": others})
    try:
        with initialize_config_module("sessgnn.conf", version_base="1.3"):
            config = compose("train", list(overrides))
        return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        raise SessgnnError.from_hydra(error) from None
    finally:
        Singleton.set_state(state)
