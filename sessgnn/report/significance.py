"""A paired test that takes sessions, not examples, as the independent units."""

import numpy as np

RESAMPLES = 10_000
_SIGNS_AT_ONCE = 1 << 22


def paired_p_values(differences: np.ndarray, session: np.ndarray) -> np.ndarray:
    """Two-sided p-values of a sign-flip test, for each column of ``differences [examples, C]``.

    If two settings are equally good, each session's summed difference is as likely to have the
    other sign. A session's prefixes share clicks, so they flip together.
    """
    sums = np.stack([np.bincount(session, column) for column in differences.T], axis=1)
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


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment, which controls the family-wise error rate."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)[np.argsort(order)]
