"""A score's interval, and tests of a difference between two settings."""

from collections.abc import Sequence

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

RESAMPLES = 10_000
_SIGNS_AT_ONCE = 1 << 22


def interval(gains: np.ndarray, session: np.ndarray) -> tuple[float, float]:
    """The 95% interval over sessions for the mean of ``gains``, each from 0 to 1.

    Clopper and Pearson's, at the number of independent examples that would vary as much. Unlike a
    normal interval, it is wide when a handful of examples all hit or all miss.
    """
    mean = float(gains.mean())
    variance, sessions = _variance_of_mean(gains[:, None], session)
    size = float(len(np.unique(session)))
    if size > 1 and variance[0] > 1e-15:
        size = min(mean * (1 - mean) / variance[0], len(gains))
        size *= (ndtri(0.025) / stdtrit(sessions - 1, 0.025)) ** 2
    hits, misses = size * mean, size * (1 - mean)
    low = betaincinv(hits, misses + 1, 0.025) if hits else 0
    return float(low), float(betaincinv(hits + 1, misses, 0.975) if misses else 1)


def _variance_of_mean(values: np.ndarray, session: np.ndarray) -> tuple[np.ndarray, int]:
    """Of each column, with a session's examples taken as dependent. Also counts the sessions."""
    sessions = max(len(np.unique(session)), 2)
    squares = np.square(_by_session(values - values.mean(0), session)).sum(0)
    return squares * sessions / (sessions - 1) / len(session) ** 2, sessions


def _by_session(values: np.ndarray, session: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(session, column) for column in values.T], axis=1)


def paired_p_values(differences: np.ndarray, session: np.ndarray) -> np.ndarray:
    """Two-sided p-values of a sign-flip test, for each column of ``differences [examples, C]``.

    If two settings are equally good, each session's summed difference is as likely to have the
    other sign. A session's prefixes share clicks, so they flip together.
    """
    sums = _by_session(differences, session)
    sums = sums[sums.any(1)].astype(np.float32)
    total = sums.sum(0, dtype=np.float64)
    # Rounding must not hide a resample that ties with what was observed.
    observed = np.abs(total) - 1e-6 * np.abs(sums).sum(0, dtype=np.float64)
    rng, as_extreme = np.random.default_rng(0), np.zeros(sums.shape[1])
    at_once = max(_SIGNS_AT_ONCE // max(len(sums), 1), 1)
    for start in range(0, RESAMPLES, at_once):
        shape = (min(at_once, RESAMPLES - start), -(-len(sums) // 8))
        flipped = np.unpackbits(rng.integers(256, size=shape, dtype=np.uint8), 1, len(sums))
        as_extreme += (np.abs(total - 2 * (flipped.astype(np.float32) @ sums)) >= observed).sum(0)
    return (as_extreme + 1) / (RESAMPLES + 1)


def p_values_over_seeds(
    differences: np.ndarray, session: np.ndarray, seeds: Sequence[np.ndarray]
) -> np.ndarray:
    """Two-sided p-values that cover the luck of the seeds as well as of the sessions.

    A difference is significant at a level if it exceeds the root of the summed squares of the two
    half-widths at that level, each from its own t distribution (Banerjee's rule for a sum of
    variances). Pooled degrees of freedom would reject too often with two or three seeds.

    Args:
        differences: ``[examples, C]`` Between the settings' means over their seeds.
        session: Of each example.
        seeds: For each setting that a seed affects, each seed's mean, ``[seeds, C]``. One with a
            single seed is taken to vary as the other does, which must have several.
    """
    mean = differences.mean(0)
    by_sessions, sessions = _variance_of_mean(differences, session)

    repeated = [values for values in seeds if len(values) > 1]
    variances = [(values if len(values) > 1 else repeated[0]).var(0, ddof=1) for values in seeds]
    parts = [variance / len(values) for variance, values in zip(variances, seeds, strict=True)]
    by_seeds, freedom = sum(parts), len(repeated[0]) - 1
    if len(repeated) > 1:  # Welch and Satterthwaite's.
        spread = sum(part**2 / (len(v) - 1) for part, v in zip(parts, seeds, strict=True))
        freedom = np.divide(by_seeds**2, spread, out=np.ones_like(mean), where=spread > 0)

    low, high = np.zeros_like(mean), np.ones_like(mean)
    for _ in range(40):
        level = (low + high) / 2
        bound = stdtrit(sessions - 1, level / 2) ** 2 * by_sessions
        rejects = mean**2 > bound + stdtrit(freedom, level / 2) ** 2 * by_seeds
        low, high = np.where(rejects, low, level), np.where(rejects, level, high)
    return high


def holm(raw: Sequence[float]) -> np.ndarray:
    """Holm's adjustment, which controls the family-wise error rate."""
    p_values = np.asarray(raw, float)
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)]
