"""Which results are tested against which."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sessgnn.errors import SessgnnError
from sessgnn.gains import RANK_KINDS, is_of_kind
from sessgnn.report.results import Result
from sessgnn.significance import p_values_over_seeds, paired_p_values


@dataclass(frozen=True)
class Comparison:
    """A result less its reference. ``p`` is not yet adjusted for other comparisons, and
    ``lacks_seeds`` says that a seed matters but neither had a second."""

    difference: float
    p: float
    lacks_seeds: bool


def references(results: Sequence[Result], against: Sequence[str]) -> dict[tuple[str, str], int]:
    """For each panel, the index of its first result that fits ``against``: a row's number, or
    ``KEY=VALUE`` conditions."""
    found: dict[tuple[str, str], int] = {}
    for index, result in enumerate(results):
        conditions = (condition.partition("=") for condition in against)
        fits = all(
            _same(result.row.value_of(key), value) if equals else key == str(result.row.number)
            for key, equals, value in conditions
        )
        if fits and any(map(len, result.seeds.values())):
            found.setdefault(result.panel, index)
    if against and not found:
        names = "".join({f"\n  {r.row.number}: {r.row.name}": None for r in results})
        raise SessgnnError(f"--against {' '.join(against)} fits no finished row. Rows:{names}")
    return found


def _same(first: str, second: str) -> bool:
    try:
        return float(first) == float(second)
    except ValueError:
        return first.lower() == second.lower()


def compare(
    results: Sequence[Result], reference: int, metrics: Sequence[str]
) -> dict[tuple[int, str], Comparison]:
    """By index and rank metric, the other results of the reference's panel that pair with it."""
    base = results[reference]
    if base.outcomes is None:
        return {}
    session = base.outcomes.examples["session"].to_numpy()
    keys, differences, over_seeds = [], [], []
    for metric in (name for name in metrics if is_of_kind(name, *RANK_KINDS)):
        base_gains = base.outcomes.gains(metric).mean(0)
        for index, other in enumerate(results):
            if index == reference or other.panel != base.panel or other.outcomes is None:
                continue
            if other.outcomes.pairs_with(base.outcomes):
                difference = (other.outcomes.gains(metric).mean(0) - base_gains)[:, None]
                seeds = [r.seeds[metric][:, None] for r in (other, base) if r.is_seeded]
                most = max(map(len, seeds), default=0)
                p = p_values_over_seeds(difference, session, seeds)[0] if most > 1 else 0
                keys.append((index, metric))
                differences.append(difference)
                over_seeds.append((p, most == 1))
    over_sessions = paired_p_values(np.hstack(differences), session) if keys else np.empty(0)
    return {
        key: Comparison(float(difference.mean()), float(max(first, second)), lacks_seeds)
        for key, difference, first, (second, lacks_seeds) in zip(
            keys, differences, over_sessions, over_seeds, strict=True
        )
    }
