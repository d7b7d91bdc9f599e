import torch
from torch import Tensor
from torch.nn import Parameter

_BOOST, _PULL = 15, 0.03


class Anchor:
    """Keeps an update from overwriting, with a few new clicks, what many old ones taught.

    An item's row takes the optimiser's step times the new share of its clicks, times 15. An old
    item's is then pulled back a little towards where it began. So a new item learns fast, and one
    with no new click stays as it is. If the log holds the old clicks too, they do that job, and
    rows are only sped up.

    Args:
        tables: With a row for each item, as the update begins.
        earlier: ``[N]`` Each item's clicks before.
        total: ``[N]`` With the new ones.
        has_old_clicks: Whether the log holds those too.
    """

    def __init__(
        self, tables: list[Parameter], earlier: Tensor, total: Tensor, has_old_clicks: bool
    ) -> None:
        scale = _BOOST * (total - earlier).clamp(min=0) / total.clamp(min=1)
        self._scale = scale.clamp(min=(total > 0).float()) if has_old_clicks else scale
        self._pull = _PULL * (earlier > 0) * (not has_old_clicks)
        self._start = [table.detach().clone() for table in tables]
        self._before: list[tuple[Tensor, Tensor] | None] = []

    def before_step(self, tables: list[Parameter]) -> None:
        """Leaves only the rows that may move in each gradient. It is then sparse, so that the
        others escape weight decay too."""
        device, self._before = tables[0].device if tables else None, []
        self._scale, self._pull = self._scale.to(device), self._pull.to(device)
        for table in tables:
            if (gradient := table.grad) is None:
                self._before.append(None)
                continue
            if gradient.is_sparse:
                gradient = gradient.coalesce()
                may_move = self._scale[gradient.indices()[0]] > 0
                rows, values = gradient.indices()[0][may_move], gradient.values()[may_move]
            else:
                rows = self._scale.nonzero().squeeze(1)
                values = gradient[rows]
            table.grad = torch.sparse_coo_tensor(
                rows.unsqueeze(0), values, table.shape, check_invariants=False, is_coalesced=True
            )
            self._before.append((rows, table.detach()[rows]))

    @torch.no_grad()
    def after_step(self, tables: list[Parameter], rate_share: float) -> None:
        """``rate_share`` is the learning rate over its first value, which the pull follows."""
        self._start = [start.to(self._scale.device) for start in self._start]
        for table, start, touched in zip(tables, self._start, self._before, strict=True):
            if touched is not None:
                rows, before = touched
                shape = (-1, *[1] * (table.dim() - 1))
                moved = before.lerp(table[rows], self._scale[rows].view(shape))
                table[rows] = moved.lerp(start[rows], self._pull[rows].view(shape) * rate_share)
