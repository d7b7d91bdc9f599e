from collections import defaultdict
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRSchedulerConfig
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from torch_geometric.data import Data

from sessgnn.errors import SessgnnError
from sessgnn.losses import Objective, SampledSoftmaxLoss
from sessgnn.models import SessionModel
from sessgnn.training.checkpoint import Checkpoint
from sessgnn.training.compiling import CompiledLayers
from sessgnn.training.processes import average_gradient
from sessgnn.training.recipe import Recipe

# Reading the loss makes the host wait for a GPU, so it is not done at every step.
_STEPS_BETWEEN_CHECKS = 20


class NextItemModule(LightningModule):
    """Trains any :class:`SessionModel` with any objective, from where ``state`` left off."""

    def __init__(
        self,
        model: SessionModel,
        objective: Objective,
        recipe: Recipe,
        state: Checkpoint,
        steps_per_epoch: int,
    ) -> None:
        super().__init__()
        self.model = model
        self.objective = objective
        self.recipe = recipe
        self.state = state
        self.steps_per_epoch = steps_per_epoch
        by_epochs = recipe.trainer.max_epochs * steps_per_epoch
        self.total_steps = min(by_epochs, recipe.trainer.max_steps or by_epochs)
        self.first_step = min(len(state.history) * steps_per_epoch, self.total_steps)
        self._sample_generator = torch.Generator()
        self._while_training = (
            CompiledLayers(model).active if recipe.trainer.compile else nullcontext
        )

        # DDP cannot take a sparse gradient from a plain parameter, so those are averaged here.
        self._tables = {
            name: table
            for name, table in self.named_parameters()
            if _is_table(name) and isinstance(objective.main, SampledSoftmaxLoss)
        }
        DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(
            self, [*self._tables, *dict(self.named_buffers())]
        )

    def configure_optimizers(self) -> OptimizerLRSchedulerConfig:
        optimizer = self.recipe.optimizer.build(self.parameters())
        saved: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in self.state.optimizer.items():
            number, name = key.split(".")
            saved[int(number)][name] = value
        optimizer.load_state_dict({**optimizer.state_dict(), "state": saved})
        schedule = self.recipe.optimizer.build_schedule()
        scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimizer,
            lambda step: schedule(self.first_step + step, self.total_steps, self.steps_per_epoch),
        )
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }

    def optimizer_state(self) -> dict[str, Tensor]:
        state = self.trainer.optimizers[0].state_dict()["state"]
        return {f"{n}.{name}": value for n in state for name, value in state[n].items()}

    def on_train_epoch_start(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self._examples = 0
        # Dropout differs between processes; the sample of the catalogue is the same in all.
        entropy = np.random.SeedSequence([self.recipe.seed, len(self.state.history)])
        shared, *own = entropy.generate_state(1 + self.trainer.world_size).tolist()
        self._sample_generator.manual_seed(shared)
        torch.manual_seed(own[self.global_rank])

    def transfer_batch_to_device(self, batch: Any, device: torch.device, _: int) -> Data:
        return self.model.transform(batch.to(device))  # So a GPU builds the graphs itself.

    def training_step(self, graph: Data, batch_index: int) -> Tensor:
        target = graph.pop("y")  # No model may see it.
        counted, in_step = graph.pop("counts") if "counts" in graph else [target.numel()] * 2
        with self._while_training():
            terms = self._terms(graph, target)
        for name, value in terms.items():
            self._sums[name] = self._sums.get(name, 0) + value.detach().float() * counted
        self._examples += counted
        if batch_index % _STEPS_BETWEEN_CHECKS == 0:
            self._refuse_divergence()
        if self.trainer.world_size == 1:
            return terms["loss"]
        # DDP weighs processes equally, but their parts of a batch need not be. And it waits for
        # every parameter, though a batch or a loss of weight 0 can leave some out.
        touched = sum(p.sum() for name, p in self.named_parameters() if not _is_table(name))
        return terms["loss"] * (counted * self.trainer.world_size / in_step) + 0 * touched

    def on_after_backward(self) -> None:
        if self.trainer.world_size > 1:
            for table in self._tables.values():
                average_gradient(table)

    def epoch_totals(self) -> tuple[dict[str, float], int]:
        """The means of the objective's terms over this epoch, and its number of examples."""
        self._refuse_divergence()
        sums = torch.stack(list(self._sums.values())).double()
        sums = torch.cat([sums, sums.new_tensor([self._examples])])
        *totals, examples = self.trainer.strategy.reduce(sums, reduce_op="sum").tolist()
        means = {name: total / examples for name, total in zip(self._sums, totals, strict=True)}
        return means, round(examples)

    def _terms(self, graph: Data, target: Tensor) -> dict[str, Tensor]:
        loss = self.objective.main
        step_items = graph.pop("step_items") if "step_items" in graph else None
        if not isinstance(loss, SampledSoftmaxLoss):
            return self.objective(self.model(graph), target)
        certain = torch.cat([graph.clicks, target]) if step_items is None else step_items
        sample = loss.draw(certain, self._sample_generator)
        graph.catalogue = sample.items
        encoding = replace(self.model(graph), correction=sample.correction)
        return self.objective(encoding, sample.place(target))

    def _refuse_divergence(self) -> None:
        if not self._sums["loss"].isfinite():
            raise SessgnnError(
                f"The loss became NaN or infinite by step {self.first_step + self.global_step + 1}."
                " Try a lower optimizer.lr, or precision=fp32."
            )


def _is_table(parameter_name: str) -> bool:
    return parameter_name.endswith("_embedding")
