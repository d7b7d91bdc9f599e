"""Sessions to graphs. Needs only torch and PyG."""

from sessgnn.transforms.session_data import SessionData
from sessgnn.transforms.to_session_graph import ToSessionGraph
from sessgnn.transforms.to_star_graph import ToStarGraph

__all__ = ["SessionData", "ToSessionGraph", "ToStarGraph"]
