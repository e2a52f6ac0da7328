"""Checkpoint files: the node queue of each search of a run, as JSON."""

import hashlib
import json
import math
import os
import time
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from lcp_mip.core import limits
from lcp_mip.core.classes import Scorecards
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import is_text, numbers
from lcp_mip.core.instance import Instance
from lcp_mip.core.options import SolveOptions
from lcp_mip.io.atomic import atomic_path, require_writable
from lcp_mip.reduction.coding import LADDER
from lcp_mip.reduction.setup import Setup
from lcp_mip.solvers.codes.columns import Splits
from lcp_mip.solvers.codes.families import Grid
from lcp_mip.solvers.parallel.work import Incumbent, Job, NodeQueue, Subproblem
from lcp_mip.solvers.problem import Problem
from lcp_mip.solvers.search.task import task_of

FORMAT, VERSION = "lcp-mip checkpoint", 1
_AUTO = 2  # the edition of `--max-bins auto` that began a file; the first did not say so
_REPEATED = 0.02  # the share of a run's time that a kill may cost
_SHORTEST, _LONGEST = 0.05, 60.0  # seconds between saves
_SAVING = 0.05  # the most of a run's time that goes on saving
_METHODS = (  # how the identities of jobs begin, in the files of the first edition
    *("roots", "table", "root pairs", ("enumeration", True), ("enumeration", False)),
    *(("widening", True, "roots"), ("widening", False, "roots")),
)
# Other options count only where they are set, so that adding one leaves existing files valid.
_ALWAYS_HASHED = (
    *("cost", "max_deferral", "min_deferral", "capacity", "max_ai_share", "max_share", "parity"),
    *("overlap", "min_leaf", "leaf_penalty"),
)


@dataclass(frozen=True)
class SharedPath:
    """The checkpoint of a command that solves several times. It belongs to the command's `run`."""

    path: str | os.PathLike[str]
    run: str

    @classmethod
    def of(cls, instance: Instance, options: SolveOptions, *extra: object) -> Self | None:
        path = options.checkpoint
        return None if path is None else cls(path, _run_digest(instance, options, extra))

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def sharing_checkpoint(setup: Setup) -> Setup:
    """The setup whose checkpoint serves every solve on the way to its own."""
    options = setup.options
    if options.checkpoint is None or isinstance(options.checkpoint, SharedPath):
        return setup
    rows = [(row.name, row.use, row.limit) for row in setup.problem.rows]
    path = SharedPath(options.checkpoint, _run_digest(setup.instance, options, rows))
    return replace(setup, options=replace(options, checkpoint=path))


class Checkpoint:
    """Searches are known by their codes and losses, so none resumes from another's state."""

    def __init__(self, setup: Setup) -> None:
        path, problem = setup.options.checkpoint, setup.problem
        assert isinstance(path, SharedPath)
        self._path, self._run = Path(path), path.run
        stored = self._read(require_writable(path))
        self._saved = stored.get("searches", {})
        self._auto = stored.get("auto", 1) if stored else _AUTO
        self._codes = _codes_digest(problem.router, problem.policy)
        self._queues: dict[str, NodeQueue] = {}
        self._began, self._due, self._failing = time.monotonic(), -math.inf, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._due = -math.inf
        self.save()

    def resume(self, job: Job, queue: NodeQueue, codes: tuple[Any, ...]) -> None:
        name = _digest([self._codes, codes, job.identity()])
        if name in self._queues:  # the same search again
            self._note_queues()
        self._queues[name] = queue
        if state := self._saved.get(name):
            queue.waiting.clear()
            queue.add(
                (Incumbent(*team) for team in _tuples(state["finds"])),
                (Subproblem(*part) for part in _tuples(state["open"])),
            )

    def earlier_grid(self, setup: Setup) -> Grid | None:
        """The bins of the saved searches, if an earlier edition of `auto` chose them.

        The file holds only digests, so all bins are tried.
        """
        coding = setup.coding
        if self._auto == _AUTO or not all(rules.searched for rules in coding.classes):
            return None
        if coding.many_levels(Grid(None, coding.features))[1]:
            return None  # as with given rules, its searches are of variants of the problem
        for bins in (None, 2048, 1024, 512, *LADDER):
            grid = Grid(bins, coding.features)
            if coding.work(grid) < limits.MAX_SEARCH_DAYS * 86_400:
                router, policy = coding.splits(grid, threads=1, bounded=True)
                if self._holds_search_on(replace(setup.problem, router=router, policy=policy)):
                    return grid
        return None

    def _holds_search_on(self, problem: Problem) -> bool:
        """A run's first search has no priced rows, and is of its own or of shallower trees."""
        rows = problem.router_rows
        codes = _codes_digest(problem.router, problem.policy)
        # The search negates the gains and the path MIP subtracts them: their zeros differ in sign.
        tasks = [task_of(problem, loss, rows)[0] for loss in (-problem.gain, 0.0 - problem.gain)]
        depths = product(range(problem.router.depth + 1), range(problem.policy.depth + 1))
        return any(
            _digest([codes, method, task.at_depths(*pair).identity()]) in self._saved
            for task, pair, method in product(tasks, depths, _METHODS)
        )

    def save(self) -> None:
        started = time.monotonic()
        if started < self._due or not (self._queues or self._failing):
            return
        self._note_queues()
        self._write()
        pause = min(max(_REPEATED * (started - self._began), _SHORTEST), _LONGEST)
        self._due = started + max(pause, (time.monotonic() - started) / _SAVING)

    def _note_queues(self) -> None:
        for name, queue in list(self._queues.items()):
            teams = [t for t in (*queue.best, *queue.listed.values()) if t.router is not None]
            self._saved[name] = {"finds": teams, "open": queue.open}
            if not self._saved[name]["open"]:
                del self._queues[name]

    def _write(self) -> None:
        """A full disk must not end the search, which would lose more than a save."""
        body = _json({"run": self._run, "searches": self._saved})
        head = _json(
            {"format": FORMAT, "version": VERSION, "auto": self._auto, "checksum": _digest([body])}
        )
        try:
            with atomic_path(self._path) as temporary:
                temporary.write_text(f"{head[:-1]},{body[1:]}\n", encoding="utf-8")
            self._failing = False
        except (OSError, InputError) as error:
            if not self._failing:
                message = f"Cannot save the checkpoint {self._path} for now ({error})."
                warnings.warn(message, stacklevel=1)
            self._failing = True

    def _read(self, path: Path) -> dict[str, Any]:
        def refusal(cause: str) -> InputError:
            return InputError(
                f"{self._path} {cause}; it was left as it is. Delete it, or name another file"
            )

        if not path.exists() or not path.stat().st_size:
            return {}
        try:
            stored = json.loads(path.read_bytes())
        except OSError as error:
            raise refusal(f"cannot be read ({error.strerror})") from None
        except (ValueError, RecursionError):
            raise refusal("is not a checkpoint, or is damaged") from None
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise refusal("is not a checkpoint")
        if stored.get("version") != VERSION:
            raise refusal(
                f"has checkpoint version {stored.get('version')}, and this release reads {VERSION}"
            )
        body = {key: stored.get(key) for key in ("run", "searches")}
        if stored.get("checksum") != _digest([_json(body)]):
            raise refusal("is a damaged checkpoint")
        if body["run"] != self._run:
            raise refusal("is the checkpoint of another instance or other options")
        return stored


def _run_digest(instance: Instance, options: SolveOptions, extra: object) -> str:
    """Threads, the time limit and the scheduler may change between two runs; nothing else may."""
    names = list(instance.features.columns), instance.actions, instance.humans
    features = [_hashed(column) for _, column in instance.features.items()]
    scores = instance.gamma, instance.human, instance.weight, instance.cost, instance.unsupported
    if instance.allowed:
        extra = extra, instance.barred
    classes = options.router_class, options.policy_class, options.max_bins
    if any(isinstance(rules, Scorecards) for rules in classes):  # their points depend on the seed
        extra = extra, options.seed
    chosen, default = vars(options.conditions) | {"levels": options.levels}, SolveOptions()
    conditions = {
        name: value
        for name, value in chosen.items()
        if name in _ALWAYS_HASHED or value != getattr(default, name)
    }
    return _digest([names, features, scores, classes, options.solver, conditions, extra])


def _codes_digest(router: Splits, policy: Splits) -> str:
    return _digest([router.codes, None if policy.codes is router.codes else policy.codes])


def _hashed(column: pd.Series) -> str:
    if is_text(column):
        return _digest([pd.util.hash_pandas_object(column, index=False).to_numpy()])
    return _digest([numbers(column)])


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()

    def add(part: Any) -> None:
        if isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
        elif isinstance(part, list | tuple):
            for entry in part:
                add(entry)
        elif isinstance(part, Mapping):
            add(sorted(part.items(), key=lambda entry: str(entry[0])))
        else:  # 1 and 1.0 are one option
            digest.update(f"{float(part) if isinstance(part, Real) else part}\n".encode())

    add(list(parts))
    return digest.hexdigest()


def _json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), default=np.generic.item)


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list | tuple) else value
