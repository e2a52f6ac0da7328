"""The flow model as users get it: to add constraints to, to solve, and to write to a file."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import pyomo.environ as pyo
from pyomo.common.log import LoggingIntercept
from pyomo.core.expr import LinearExpression

from lcp_mip.core.clock import Clock
from lcp_mip.core.declaration import no_effect
from lcp_mip.core.errors import InputError
from lcp_mip.core.features import text_of
from lcp_mip.core.hook import late_bound
from lcp_mip.core.instance import Instance
from lcp_mip.core.keywords import SolveKeywords, with_options
from lcp_mip.core.names import listing, position
from lcp_mip.core.options import SolveOptions
from lcp_mip.core.result import Result
from lcp_mip.core.rules import Leaf, Split, feature_names
from lcp_mip.core.team import Team
from lcp_mip.io.atomic import atomic_path
from lcp_mip.reduction import notes
from lcp_mip.reduction.auto import coded
from lcp_mip.reduction.decoding import decoded
from lcp_mip.reduction.scorecards import with_scorecards
from lcp_mip.reduction.simplify import simplified
from lcp_mip.reduction.solve import require_instance
from lcp_mip.reduction.solver import Optimum, runner_for
from lcp_mip.solvers.codes.columns import Cut
from lcp_mip.solvers.flow.additions import Additions, Original, require_chargeable
from lcp_mip.solvers.flow.solve import solve_extended
from lcp_mip.solvers.flow.team import FlowTeam
from lcp_mip.solvers.flow.tree import FlowTree
from lcp_mip.solvers.problem import Solution

_USUAL_COEFFICIENTS = 1e-4, 1e6  # well clear of solvers' default tolerances
_SOLVED = pyo.Block, pyo.Var, pyo.Constraint, pyo.Objective
_DATA = pyo.Set, pyo.SetOf, pyo.RangeSet, pyo.Param, pyo.Expression, pyo.Suffix


@with_options(
    SolveKeywords,
    SolveOptions,
    without=("checkpoint", "scheduler", "ridge"),
    defaults={"formulation": "flow"},
)
def flow_model(instance: Instance, **keywords: Unpack[SolveKeywords]) -> "FlowModel":
    """Build the flow MIP of an instance: a Pyomo model, to which you can add constraints.

    Parameters
    ----------
    instance : Instance
        The cases and their scores.
    {options}

    Returns
    -------
    FlowModel
        Its `model`, expressions for writing constraints, and `solve`, `write` and `result`.

    Examples
    --------
    >>> import lcp_mip, pyomo.environ as pyo
    >>> flow = lcp_mip.flow_model(lcp_mip.read_instance("instances/tiny.csv"), policy="tree:1")
    >>> flow.model.review = pyo.Constraint(expr=flow.deferred(0) == 1)
    >>> round(flow.solve().value, 3)
    3.0
    """
    require_instance(instance)
    options: dict[str, Any] = {"formulation": "flow", **keywords}
    asked = SolveOptions(**options)
    if not asked.policy_class.exact:
        raise InputError(
            f"the flow model cannot hold --policy {asked.policy_class}; "
            "use a tree, a linear class or a scorecard"
        )
    if asked.formulation != "flow":
        raise no_effect(f"--formulation {asked.formulation}", "on the flow model")
    return FlowModel(instance, SolveOptions.of(options))


class FlowModel:
    """The whole problem as a Pyomo model, as `flow_model` returns it.

    Attributes
    ----------
    model : pyomo.environ.ConcreteModel
        Add any linear constraints and variables to it, then call `solve` or `write`.
    factor : float
        The model's objective is this times the team's. It is 1, or a power of ten where the
        rewards would otherwise be too small or too large for a solver's tolerances.
    max_bins : int or str
        The bins whose thresholds the model holds.
    """

    def __init__(self, instance: Instance, options: SolveOptions) -> None:
        with Clock() as clock:
            options = with_scorecards(instance, options, clock)
        if clock.reason:  # the points are half learned, and a model has no status to say so
            raise KeyboardInterrupt
        self._setup, *others = coded(instance, options).variants(upright=True)
        self._instance, self._options = instance, self._setup.options
        if others:
            raise InputError("the flow model takes one class of rules, not a list of candidates")
        self.max_bins, problem = self._setup.max_bins, self._setup.problem
        self._flow = flow = FlowTeam(problem, Clock())
        self._trees = {"router": flow.router, "policy": flow.policy}
        self._original = Original(flow)
        self._places = {case: place for place, case in enumerate(self._setup.open.tolist())}
        typical, (low, high) = problem.scale * flow.typical_loss(), _USUAL_COEFFICIENTS
        self.factor: float = 1.0 if low <= typical <= high else 10.0 ** -round(math.log10(typical))
        self.model: Any = flow.model
        ceiling = self.factor * float(problem.objective(flow.ceiling))
        self.model.objective.set_value(ceiling - flow.lost(1 / (self.factor * problem.scale)))
        self._objective, self._charge = self.model.objective.expr, LinearExpression([])

    def ai(self, case: int, action: Any = None) -> Any:
        """An expression: 1 if the AI decides the case at this position, by `action` if given."""
        actions = self._instance.actions
        named = actions if action is None else [text_of(action)]
        return self._takes(case, [position(name, actions, "action") for name in named])

    def deferred(self, case: int, human: Any = None) -> Any:
        """An expression: 1 if the case at this position goes to a human, or to `human`."""
        actions, humans = len(self._instance.actions), self._instance.humans
        named = humans if human is None else [text_of(human)]
        return self._takes(case, [actions + position(name, humans, "human") for name in named])

    def split(self, rule: str, node: int, feature: str | None = None) -> Any:
        """An expression: 1 if this node of the "router" or "policy" splits, on `feature` if given.

        The root is node 1. Node k leads to 2k where its test holds, and to 2k + 1 where it fails.
        """
        role = self._role(rule)
        rules = self._options.router_class if role == "router" else self._options.policy_class
        last = 2**rules.depth - 1 if rules else 0
        if not last:
            raise InputError(f"--{role} {rules or 'none'} leaves no split to choose")
        if isinstance(node, bool) or not (isinstance(node, Integral) and 1 <= node <= last):
            can = "only node 1" if last == 1 else f"nodes 1 to {last}"
            raise InputError(f"no node {node!r} can split in --{role} {rules}; {can} can")
        return LinearExpression(self._splits_on(role, feature, node))

    def splits(self, feature: str | None = None, rule: str | None = None) -> Any:
        """An expression for the number of splits.

        With `feature`, only those that read it count; with `rule`, only those of the "router" or
        the "policy".
        """
        roles = self._trees if rule is None else [self._role(rule)]
        return LinearExpression([term for role in roles for term in self._splits_on(role, feature)])

    def charge(self, expression: Any) -> None:
        """Take a linear expression off the objective, in units of mean reward. Charges add up."""
        numeric = getattr(expression, "is_numeric_type", lambda: isinstance(expression, Real))
        if not numeric() or isinstance(expression, bool):
            raise InputError(f"a charge is a linear expression, got a {type(expression).__name__}")
        require_chargeable(expression, self.model)
        self._require_own_objective()
        self._charge = self._charge + expression
        self.model.objective.set_value(self._objective - self.factor * expression)
        self._objective = self.model.objective.expr

    def solve(self) -> Result:
        """The best team under the model's constraints. Its variables take that team's values.

        It warns as soon as it knows that HiGHS must solve the whole model unaided.
        """
        self._require_own_objective()
        flow, options, said = self._flow, self._options, list[str]()

        def warn(cause: str) -> None:
            if not said:
                said.append(notes.on_unaided(cause))
                warnings.warn(said[0], stacklevel=1)

        flow.clock = Clock(options.time_limit, options.progress)
        with flow.clock, runner_for(self._setup, flow.clock) as runner:
            additions = self._additions()
            solution = solve_extended(additions, options, runner, warn)
            trees = solution.trees
            if trees and not additions.narrowed:  # `admits` does not look at fixed variables
                admits = partial(additions.admits, charge=additions.assign(trees).charge)
                trees = simplified(flow.problem, *trees, admits)
            charge = additions.assign(trees).charge if trees else 0.0
            result = self._result(replace(solution, trees=trees), charge, flow.clock)
        return replace(result, notes=(*result.notes, *said))

    def result(self) -> Result:
        """The team that the model's variables hold, after any Pyomo solver has set them.

        It is checked against every constraint and scored again. That solver's proof cannot be
        checked, so the status is "heuristic".
        """
        clock = Clock()
        trees, charge = self._additions().held()
        result = self._result(Solution(trees, -math.inf, math.inf, False), charge, clock)
        return replace(result, status="heuristic", bound=None, gap=None, searched=None)

    def write(self, path: str | PathLike[str]) -> None:
        """Write the model as an LP or MPS file. Users' names stand only in its comments.

        MPS has no agreed way to ask for a maximum, so there the objective is negated.
        """
        ending, objective = file_format(path), self.model.objective
        mark = "\\" if ending == "lp" else "*"
        legend = "".join(f"{mark} {line}\n" for line in self._legend(ending))
        stated, sense, settings = objective.expr, objective.sense, {"symbolic_solver_labels": True}
        if ending == "mps":
            settings["skip_objective_sense"] = True
            if sense == pyo.maximize:
                objective.expr, objective.sense = -stated, pyo.minimize
        try:
            # Pyomo remarks on stdout, about the temporary name and about a constant objective.
            with atomic_path(path) as temporary, LoggingIntercept(module="pyomo.core"):
                self.model.write(str(temporary), ending, io_options=settings)
                model = temporary.read_bytes()
                temporary.write_bytes(legend.encode("ascii", "backslashreplace") + model)
        finally:
            objective.expr, objective.sense = stated, sense

    def optimum_text(self, ending: str = "lp") -> str:
        """What the optimum of a file with this ending stands for."""
        optimum = "maximum is" if ending == "lp" else "minimum is minus"
        times = "" if self.factor == 1 else f"{self.factor:g} times "
        router, policy = str(self._options.router_class).lower(), self._options.policy_class
        features = self._setup.features
        narrowed = f", on only the features {listing(features)}" if features else ""
        return (
            f"The {optimum} {times}the objective of the best team with --router {router} "
            f"--policy {policy} --max-bins {self.max_bins}{narrowed}."
        )

    def __str__(self) -> str:
        return self.optimum_text()

    def _result(self, solution: Solution, charge: float, clock: Clock) -> Result:
        """The solution's bound already counts all charges; `charge` is what its team pays."""
        problem = self._flow.problem
        bound = float(problem.objective(solution.bound))
        if solution.trees:
            solution = replace(solution, total=problem.total(*solution.trees))
        result = decoded(Optimum(self._setup, solution), clock, simplify=False)
        if result.objective is None:
            return result if solution.proved else replace(result, bound=bound)
        objective = result.objective - problem.scale * charge
        bound = objective if solution.proved else max(bound, objective)
        return replace(result, objective=objective, bound=bound, gap=bound - objective)

    def _require_own_objective(self) -> None:
        objectives = list(self.model.component_data_objects(pyo.Objective, active=True))
        own = [o for o in objectives if o.expr is self._objective and not o.is_minimizing()]
        if not len(objectives) == len(own) == 1:
            raise InputError("the flow model's objective was changed; add to it with `charge`")

    def _additions(self) -> Additions:
        """What the user has added. A kind of component that HiGHS would ignore is refused."""
        for part in self.model.component_objects(active=True):
            if part.ctype not in _SOLVED and part.ctype not in _DATA:
                kind = part.ctype.__name__
                raise InputError(f"{part.name!r} is a {kind}; HiGHS takes only linear constraints")
        return Additions(self._original, self._charge)

    def _role(self, rule: str) -> str:
        roles = list(self._trees)
        return roles[position(str(rule), roles, "rule")]

    def _splits_on(self, role: str, feature: str | None, node: int | None = None) -> list[Any]:
        """The binaries whose sum counts a tree's splits: on this feature and node, if given."""
        tree, features = self._trees[role], list(self._instance.features.columns)
        nodes, columns = [k for k in tree.nodes if node in (None, k)], list(tree.cuts)
        if feature is not None:
            name = features[position(text_of(feature), features, "feature")]
            if name in self._read_without_splits(role):
                raise InputError(
                    f"the {role} reads {name!r} in a given rule or in a scorecard's totals, where "
                    "the model has no split to count; to do without a feature, drop its column"
                )
            columns = [column for column in columns if name in feature_names(_stump(tree, column))]
        return [term for place in product(nodes, columns) for term in tree.splits_on(*place)]

    def _read_without_splits(self, role: str) -> list[str]:
        """The features that a rule reads even if its tree in the model is one leaf."""
        (router, policy), totals = self._setup.given, self._setup.coding.contested
        if role == "router":
            return feature_names(router)
        return feature_names(totals.policy(Leaf(0)) if totals else policy)

    def _takes(self, case: int, decisions: list[int]) -> Any:
        """1 if the case gets one of these decisions: the actions, then the humans."""
        if not (isinstance(case, Integral) and 0 <= case < len(self._instance)):
            raise InputError(
                f"a case is a position from 0 to {len(self._instance) - 1}, got {case!r}"
            )
        if case not in self._places:  # the gate decides it
            return LinearExpression([])
        flow, place, choices = self._flow, self._places[case], self._setup.choices
        meanings = range(flow.problem.gain.shape[1]) if choices is None else choices[place]
        labels = [label for label, meaning in enumerate(meanings) if meaning in decisions]
        group = int(flow.group[place])
        return LinearExpression([term for label in labels for term in flow.takes(group, label)])

    def _legend(self, ending: str) -> Iterator[str]:
        instance, condition_text = self._instance, late_bound("report.conditions:condition_text")
        yield self.optimum_text(ending)
        totals, actions = self._setup.coding.contested, list(map(repr, instance.actions))
        if totals:
            contests = ([actions[k] for k in among] for among in totals.contests)
            actions = [f"the highest total among {', '.join(names)}" for names in contests]
        for kind, names in (("action", actions), ("human", map(repr, instance.humans))):
            yield from (f"{kind}{k}: {name}" for k, name in enumerate(names))
        yield "A node's split is at the highest code whose cut(node_yes_no_column_code) is 1."
        for role, tree in self._trees.items():
            for column, count in tree.cuts.items():
                team = Team.on(instance, None, _stump(tree, column))
                for code in range(count):
                    stump = _stump(tree, column, code)
                    test = condition_text(stump.test, team, holds=stump.yes == Leaf(0))
                    yield f"{role} column {column} code {code}: {test}"


def file_format(path: str | PathLike[str]) -> str:
    ending = Path(path).suffix.lower().removeprefix(".")
    if ending not in ("lp", "mps"):
        raise InputError(f"cannot write {path}: a model's file name ends in .lp or .mps")
    return ending


def _stump(tree: FlowTree, column: int, code: int = 0) -> Any:
    """The readable rule that gives label 0 where a cut holds."""
    return tree.splits.readable(Split(Cut(column, code), Leaf(0), Leaf(1)))
