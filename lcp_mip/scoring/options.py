"""The options of scoring, declared once for the API and the commands."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from lcp_mip.core.declaration import (
    ANY,
    FLAG,
    Choice,
    Count,
    Either,
    Group,
    Names,
    Number,
    Options,
    Pairs,
    Repeatable,
    Repeats,
    checked,
    flag,
    option,
    python_option,
)
from lcp_mip.core.errors import InputError
from lcp_mip.core.options import allowed_option

MODELS = ("auto", "linear", "boosting", "forest")
MAX_HIDDEN = 1_000


class _OneOrSeveral(Repeatable):
    """Like `Names`, but commas are left for the log's header to settle."""

    name = "columns"

    def convert(self, value: Any, param: Any, ctx: Any) -> Any:
        if isinstance(value, Repeats):
            return value[0] if len(value) == 1 else list(value)
        return value


@dataclass(frozen=True, kw_only=True)
class ScoreOptions(Options):
    """Lists of columns are sequences of names, or names joined by commas.

    In Python a model may be any scikit-learn estimator, and `propensity` may be numbers: one, one
    per case, or one per case and action.
    """

    action: Any = option(
        None,
        _OneOrSeveral(),
        "COL",
        Group.LOG,
        "Column with the action that was taken. With --label, may be a column per person.",
    )
    reward: Any = option(None, ANY, "COL", Group.LOG, "Column with the outcome; higher is better.")
    good: Any = option(
        None, ANY, "VALUE", Group.LOG, "The reward is 1 where the outcome has this value, else 0."
    )
    minimize: bool = option(False, FLAG, "", Group.LOG, "The outcome is a loss: lower is better.")
    exclude: Any = option(
        None, Names(), "A,B", Group.LOG, "Columns to ignore, such as those recorded afterwards."
    )
    human: Any = option(
        None, ANY, "COL", Group.LOG, "Column with who decided; each person gets a reward."
    )
    label: Any = option(
        None, ANY, "COL", Group.LOG, "Column with the right answer, in place of --reward."
    )
    payoff: Any = option(
        None,
        ANY,
        "FILE",
        Group.LOG,
        "With --label: a table of rewards, with a row per label and a column per action.",
    )
    known_reward: Any = option(
        None,
        Pairs(Number()),
        "ACTION=X",
        Group.LOG,
        "This action always has the outcome X, which may be blank in the log.",
    )
    action_cost: Any = option(
        None,
        Pairs(ANY),
        "ACTION=X",
        Group.LOG,
        "Charged whoever takes this action: a number, or a column.",
    )
    allowed: Mapping[Any, Any] | None = allowed_option()
    hidden: float | str = option(
        "auto",
        Either(Choice("auto"), Number(1, MAX_HIDDEN), f"auto, or a number from 1 to {MAX_HIDDEN}"),
        "L|auto",
        Group.LOG,
        "Allow for something unrecorded that changes the odds of an action up to L-fold; auto is 1 "
        "unless the log shows more.",
    )
    also: Any = option(
        None,
        Names(),
        "A,B",
        Group.COLUMNS,
        "Further outcomes to score, for --at-least and --at-most.",
    )
    features: Any = option(
        None,
        Names(),
        "A,B",
        Group.COLUMNS,
        "Columns that rules may use. Default: every confounder.",
    )
    confounders: Any = option(
        None, Names(), "A,B", Group.COLUMNS, "Columns that the two models use. Default: all others."
    )
    propensity: Any = option(
        None,
        ANY,
        "COL",
        Group.COLUMNS,
        "Column with the known probability of the logged action, or one number for all cases.",
    )
    id: Any = option(
        None, ANY, "COL", Group.COLUMNS, "Column that identifies a case; carried to outputs."
    )
    weight: Any = option(None, ANY, "COL", Group.COLUMNS, "Column with each case's weight.")
    count: Any = option(
        None, ANY, "COL", Group.COLUMNS, "Column with the number of cases that a row stands for."
    )
    cluster: Any = option(
        None, ANY, "COL", Group.COLUMNS, "Column that groups related cases, such as a customer's."
    )
    keep: Any = option(
        None,
        Names(),
        "A,B",
        Group.COLUMNS,
        "Columns to carry as case:<name>; rules never use them.",
    )
    missing_reward: str = option(
        "error",
        Choice("error", "drop", "weight"),
        "error|drop|weight",
        Group.MODELS,
        "Refuse cases with no outcome, drop them, or let similar ones stand in.",
    )
    estimator: str = option(
        "dr",
        Choice("dr", "ips", "dm"),
        "dr|ips|dm",
        Group.MODELS,
        "Scores to train on: doubly robust, inverse propensity or direct.",
    )
    reward_model: Any = option(
        "auto",
        ANY,
        "|".join(MODELS),
        Group.MODELS,
        "Model of the reward; auto blends several.",
    )
    propensity_model: Any = option(
        "auto",
        ANY,
        "|".join(MODELS),
        Group.MODELS,
        "Model of the humans' choices; auto blends several.",
    )
    clip: float | None = option(
        None,
        Number(1e-9, 0.5),
        "F",
        Group.MODELS,
        "Raise estimated propensities to at least this. Default: by the number of cases.",
    )
    folds: int = option(
        5, Count(2), "N", Group.MODELS, "Folds for cross-fitting and for held-out values."
    )
    seed: int = option(0, Count(0), "N", Group.RUN, "Seed of every random choice.")
    carry: Any = python_option((), "Columns to carry as case:<name>, whatever their other roles.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.action is None:
            raise InputError("a log needs --action, the name of its action column")
        if self.label is not None:
            self._check_label()
        elif self.payoff is not None:
            raise InputError("--payoff needs --label, the column with the right answer")
        elif self.reward is None:
            raise InputError("a log needs --reward, the name of its reward column, or --label")
        if self.good is not None and self.minimize:
            raise InputError("--good names the better outcome, so it cannot go with --minimize")
        if self.exclude and self.confounders:
            raise InputError("give --exclude or --confounders, not both")
        for name, method in (("reward_model", "predict"), ("propensity_model", "predict_proba")):
            model = getattr(self, name)
            if isinstance(model, str):
                object.__setattr__(self, name, checked(name, model, Choice(*MODELS)))
            elif not (hasattr(model, "fit") and hasattr(model, method)):
                raise InputError(f"{name} needs a scikit-learn model with fit and {method}")

    def _check_label(self) -> None:
        for name in ("reward", "good", "propensity", "known_reward"):
            if getattr(self, name) is not None:
                raise InputError(f"--label gives every reward, so it cannot go with {flag(name)}")
        if self.hidden not in ("auto", 1):
            raise InputError("--label gives every reward, so --hidden has nothing to allow for")
        if self.minimize and self.payoff is None:
            raise InputError("with --label, --minimize needs a --payoff table of losses")


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that are scoring options, and the others. Both get the seed."""
    names = {entry.name for entry in fields(ScoreOptions)}
    return (
        {key: value for key, value in keywords.items() if key in names},
        {key: value for key, value in keywords.items() if key not in names or key == "seed"},
    )
