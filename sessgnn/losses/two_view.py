from typing import Any

from torch.nn import Module


class TwoViewLoss(Module):
    """A loss between an encoding, the item view, and its ``view("session")``."""

    def check(self, model: Any) -> None:
        if "session" not in model.view_names:
            raise ValueError(
                f"{type(self).__name__} in 'aux' needs a session view, as cotrec and dhcn have. "
                "aux=contrastive and aux=masking work on any neural model"
            )
