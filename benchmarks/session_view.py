"""Scores a COTREC or DHCN run's session view alone on validation, beside popularity.

python -m benchmarks.session_view RUN...

Each session is encoded with no neighbours, since another prefix of it would give away its answer.
"""

import argparse
from pathlib import Path
from typing import Any

import torch
from omegaconf import OmegaConf
from torch_geometric.data import Data

from sessgnn.cli.display import show_metrics
from sessgnn.compute import inner_products
from sessgnn.data import build_source
from sessgnn.evaluation import rank_examples, ranking_metrics
from sessgnn.models import BatchScores
from sessgnn.models.two_view import TwoViewModel
from sessgnn.recommender import TrainedModel


@torch.no_grad()
def score_run(run: Path) -> dict[str, dict[str, float]]:
    config: Any = OmegaConf.to_container(OmegaConf.load(run / "config.yaml"))
    trained = TrainedModel.load(run / "model")
    model = trained.model
    if not isinstance(model, TwoViewModel) or config["protocol"]["name"] != "holdout":
        raise SystemExit(f"{run} is not a COTREC or DHCN run with protocol=holdout.")
    log = build_source(config["data"]).load().hold_out(config["protocol"]["valid_fraction"])
    valid = log.examples("valid", trained.info.item_ids)

    def session_view(sessions: Data) -> BatchScores:
        view = model.session_view(sessions, model.item_embedding, neighbours=False)
        queries, items = view.queries(), view.item_vectors()
        return lambda which: inner_products(queries, items[which])

    def popularity(sessions: Data) -> BatchScores:
        return lambda which: trained.info.popularity[which].float().repeat(len(sessions.length), 1)

    return {
        name: ranking_metrics(rank_examples(scorer, valid, trained.info.popularity).ranks)
        for name, scorer in (("view", session_view), ("pop", popularity))
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    for folder in parser.parse_args().runs:
        print(folder)
        show_metrics(score_run(folder))
