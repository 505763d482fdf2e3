"""Scoring a population of LFM-1b's size, beside SciPy, whose time for tau alone is taken on a sample."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.stats import kendalltau

from benchmarks.running import Result, same
from earsight_models.music.mainstreamness import Measure, Scope, mainstreamness
from earsight_models.music.simulate import LFM_1B, play_counts

_SAMPLED = {Scope.OWN: 10_000, Scope.CATALOG: 100}


def scoring_speed() -> Iterator[Result]:
    plays = play_counts(LFM_1B).astype(np.int64)
    everyone, listeners = plays.sum(axis=0), plays.shape[0]
    played = everyone > 0
    catalogue = everyone[played]
    mainstreamness(plays[:10])  # loads the compiled kernel
    for scope, sampled in _SAMPLED.items():
        began = time.perf_counter()
        ours = mainstreamness(plays, scope)[:sampled, Measure.RANK.index_]
        ours_s, theirs, theirs_s = (time.perf_counter() - began) / listeners, [], 0.0
        for listener in range(sampled):
            own = slice(*plays.indptr[listener : listener + 2])
            if scope is Scope.OWN:
                vectors = plays.data[own], everyone[plays.indices[own]]
            else:
                vectors = plays[[listener]].toarray()[0][played], catalogue
            began = time.perf_counter()
            theirs.append(kendalltau(*vectors).statistic)
            theirs_s += (time.perf_counter() - began) / sampled
        same("tau", np.allclose(ours, theirs, rtol=1e-9, atol=1e-12, equal_nan=True), True)
        job = f"Score {listeners:,} listeners, scope {scope}"
        yield Result(job, f"{ours_s * 1e6:.1f} µs each", f"SciPy {theirs_s * 1e6:,.0f} µs", theirs_s / ours_s)
