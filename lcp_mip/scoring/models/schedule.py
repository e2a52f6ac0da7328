"""How large boosted trees are, how quickly they learn, and when they stop."""

from typing import NamedTuple

import numpy as np

from lcp_mip.scoring.models.sample import Sample


class Schedule(NamedTuple):
    """Boosting stops after `patience` rounds that lower the held cases' loss by under `gain`."""

    leaves: int
    fewest: int
    rate: float
    penalty: float
    rounds: int
    patience: int
    gain: float

    @classmethod
    def of(cls, sample: Sample) -> "Schedule":
        pace = 0.8 if sample.of_large_log else 1.0  # makes up for trees that a batch has shaped
        return cls(
            leaves=int(np.clip(np.sqrt(len(sample)) / 6, 6, 31)),
            fewest=int(np.clip(len(sample) // 20, 2, 20)),
            rate=pace * (0.2 if sample.reward is None else 0.25),
            # A leaf's reward is shrunk as if this many more of its cases had earned the usual.
            penalty=1.0 if sample.reward is None else min(40.0, len(sample) / 40),
            rounds=20 if sample.held is None else 200,
            patience=4,
            gain=pace * 1e-4,
        )
