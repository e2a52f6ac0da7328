"""Independent pieces of scoring on several cores. No result depends on their number."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]
native_pools = cache(ThreadpoolController)


@contextmanager
def mapping(threaded: bool) -> Iterator[Mapper]:
    """A `map`, which if `threaded` has as many threads as NumPy and scikit-learn are allowed."""
    threads = min((pool["num_threads"] for pool in native_pools().info()), default=1)
    if not threaded or threads == 1:
        yield map
        return
    pool = ThreadPoolExecutor(threads)

    def in_threads(function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        def work(item: Any) -> Any:
            with config_context(assume_finite=True):  # each thread has its own
                return function(item)

        return pool.map(work, items)

    try:
        # Scikit-learn saves and restores the warning filters, which threads can do out of turn.
        # So the one that the network needs is set here, where all threads inherit it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "", ConvergenceWarning, "sklearn.neural_network")
            yield in_threads
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # so that a stop takes effect at once
