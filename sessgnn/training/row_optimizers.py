from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class _RowUpdates(torch.optim.Optimizer):
    """Given a table's sparse gradient, Adam updates only the rows in it. A row makes up for the
    weight decay of the steps that it sat out."""

    takes_sparse_gradients = True

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        super().load_state_dict({**self.state_dict(), **state_dict})  # Format 1 has no groups.

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            for table in group["params"]:
                if table.grad is not None and table.grad.is_sparse:
                    self._step_rows(table, table.grad.coalesce(), group)
                    table.grad = None
        super().step()
        return loss

    @torch.no_grad()
    def _step_rows(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[table]
        if not state:
            state["step"], state["last_step"] = table.new_zeros(()), table.new_zeros(len(table), 1)
            state["exp_avg"], state["exp_avg_sq"] = torch.zeros_like(table), torch.zeros_like(table)
        rows, row_gradient = gradient.indices()[0], gradient.values()
        wholes = (table, state["exp_avg"], state["exp_avg_sq"])
        weights, mean, square = parts = [whole.index_select(0, rows) for whole in wholes]

        missed = state["step"] + 1 - state["last_step"].index_select(0, rows)
        decay = group["weight_decay"] * missed
        state["last_step"].index_fill_(0, rows, state["step"] + 1)
        if isinstance(self, torch.optim.AdamW):
            weights *= (-group["lr"] * decay).exp()
        elif group["weight_decay"]:
            row_gradient = row_gradient.addcmul(decay, weights)
        adam(
            params=[weights],
            grads=[row_gradient],
            exp_avgs=[mean],
            exp_avg_sqs=[square],
            max_exp_avg_sqs=[],
            state_steps=[state["step"]],
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=0.0,
            eps=group["eps"],
            maximize=False,
        )
        for whole, part in zip(wholes, parts, strict=True):
            whole.index_copy_(0, rows, part)


class RowAdam(_RowUpdates, torch.optim.Adam):
    pass


class RowAdamW(_RowUpdates, torch.optim.AdamW):
    pass


class RowAdagrad(RowAdam):
    """Adam, but a table with a sparse gradient takes Adagrad steps at ``row_factor`` times the
    rate, with one sum of squares for each row and no weight decay. So a rare item takes large steps
    and a popular one small ones. The sums start at the first gradient's mean square, or a row's
    first step would have full size however slight its cause."""

    def __init__(self, params: Any, row_factor: float, **options: Any) -> None:
        super().__init__(params, **options)
        self.row_factor = row_factor

    @torch.no_grad()
    def _step_rows(self, table: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state, rows, row_gradient = self.state[table], gradient.indices()[0], gradient.values()
        squares = row_gradient.square().flatten(1).mean(1)
        if not state:
            start = squares.mean().nan_to_num().clamp(min=1e-30)
            state["step"], state["sum"] = table.new_zeros(()), start.repeat(len(table))
        total = state["sum"].index_add_(0, rows, squares).index_select(0, rows)
        rate = total.rsqrt_().mul_(-group["lr"] * self.row_factor)
        table.index_add_(0, rows, row_gradient * rate.view(-1, *[1] * (table.dim() - 1)))
