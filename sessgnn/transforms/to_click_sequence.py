from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from sessgnn.transforms.indexing import latest_clicks
from sessgnn.transforms.session_data import SessionData


class ToClickSequence(BaseTransform):
    """Makes a node of each of a session's latest clicks, in order, with no edges: ``x`` holds
    their item ids and ``click_count`` their number.

    ``Data(clicks=...)`` is one session, and ``Data(clicks=..., length=...)`` is several, laid end
    to end. Other attributes, such as ``y`` and click columns, are carried over.

    Args:
        max_length: How many latest clicks to take. ``clicks`` stays whole.
    """

    def __init__(self, max_length: int | None = None) -> None:
        if max_length is not None and max_length < 1:
            raise ValueError(f"max_length must be at least 1, not {max_length}")
        self.max_length = max_length

    def forward(self, data: Data) -> SessionData:
        sequence = SessionData.of(data)
        clicks, length = sequence.clicks, sequence.length
        sequence.x, sequence.click_count = latest_clicks(clicks, length, self.max_length)
        return sequence

    def __repr__(self) -> str:
        return f"{type(self).__name__}(max_length={self.max_length})"
