"""The options of scoring, declared once for the API and the commands."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from lcp_mip.core.errors import InputError
from lcp_mip.core.options import flag, option, require_choice, require_integer, require_number

MODELS = ("auto", "linear", "boosting", "forest")


@dataclass(frozen=True, kw_only=True)
class ScoreOptions:
    """Lists of columns are sequences of names, or names joined by commas.

    In Python a model may be any scikit-learn estimator, and `propensity` may be numbers: one, one
    per case, or one per case and action.
    """

    action: Any = option(None, "COL", "Column with the action that was taken. Required.")
    reward: Any = option(None, "COL", "Column with the outcome; higher is better. Required.")
    good: Any = option(None, "VALUE", "The reward is 1 where the outcome is VALUE, else 0.")
    minimize: bool = option(False, "", "The outcome is a loss: lower is better.")
    features: Any = option(None, "A,B", "Columns that rules may use. Default: every confounder.")
    exclude: Any = option(None, "A,B", "Columns to ignore, such as those recorded afterwards.")
    confounders: Any = option(None, "A,B", "Columns that the two models use. Default: all others.")
    propensity: Any = option(None, "COL", "Column with the known probability of the logged action.")
    missing_reward: str = option(
        "error", "error|drop|weight", "Refuse such cases, drop them, or let similar ones stand in."
    )
    id: Any = option(None, "COL", "Column that identifies a case; carried to outputs.")
    weight: Any = option(None, "COL", "Column with each case's weight.")
    cluster: Any = option(None, "COL", "Column that groups related cases, such as a customer's.")
    keep: Any = option(None, "A,B", "Columns to carry as case:<name>; rules never use them.")
    human: Any = option(None, "COL", "Column with who decided; each person gets a reward.")
    estimator: str = option(
        "dr", "dr|ips|dm", "Scores to train on: doubly robust, inverse propensity or direct."
    )
    reward_model: Any = option("auto", "|".join(MODELS), "auto blends linear and boosting.")
    propensity_model: Any = option("auto", "|".join(MODELS), "auto blends linear and boosting.")
    clip: float | None = option(
        None, "F", "Raise estimated propensities to at least F. Default: by the number of cases."
    )
    folds: int = option(5, "N", "Folds for cross-fitting and for held-out values.")
    seed: int = option(0, "N", "Seed of every random choice.")

    def __post_init__(self) -> None:
        for name in ("action", "reward"):
            if getattr(self, name) is None:
                raise InputError(f"a log needs {flag(name)}, the name of its {name} column")
        if self.good is not None and self.minimize:
            raise InputError("--good names the better outcome, so it cannot go with --minimize")
        if self.exclude and self.confounders:
            raise InputError("give --exclude or --confounders, not both")
        require_choice("missing_reward", self.missing_reward, "error", "drop", "weight")
        require_choice("estimator", self.estimator, "dr", "ips", "dm")
        for name, method in (("reward_model", "predict"), ("propensity_model", "predict_proba")):
            model = getattr(self, name)
            if isinstance(model, str):
                require_choice(name, model, *MODELS)
            elif not (hasattr(model, "fit") and hasattr(model, method)):
                raise InputError(f"{name} needs a scikit-learn model with fit and {method}")
        if self.clip is not None:
            require_number("clip", self.clip, 1e-9, 0.5)
        require_integer("folds", self.folds, 2)
        require_integer("seed", self.seed, 0)


def split_keywords(keywords: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The keywords that are scoring options, and the others. Both get the seed."""
    names = {entry.name for entry in fields(ScoreOptions)}
    return (
        {key: value for key, value in keywords.items() if key in names},
        {key: value for key, value in keywords.items() if key not in names or key == "seed"},
    )
