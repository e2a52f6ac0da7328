"""Writes the tutorial's tables in offers/: `python instances/make_offers.py`."""

from pathlib import Path

import numpy as np
import pandas as pd

from lcp_mip.io.tables import write_table

HERE = Path(__file__).parent
SOURCE = HERE.parent / "lcp_mip" / "paper" / "data" / "adult.csv.gz"
SALE, WASTE = 15, -10  # what an offer earns if the customer buys, and if not
LAPSE = 0.05  # how often an agent goes against the impression
IMPRESSION = "case:impression"  # the prefix keeps it from the rules: only a call brings it
LOG, LATER, NEW = slice(0, 6_000), slice(6_000, 9_000), slice(9_000, 13_000)


def customers(rng: np.random.Generator) -> pd.DataFrame:
    adult = pd.read_csv(SOURCE, na_values="?").sample(frac=1, random_state=rng, ignore_index=True)
    return pd.DataFrame(
        {
            "age": adult["age"],
            "married": adult["marital_status"]
            .str.startswith("Married")
            .map({True: "yes", False: "no"}),
            "education": adult["education_num"],
            "occupation": adult["occupation"],
            "hours": adult["hours_per_week"],
            "capital_gain": adult["capital_gain"],
            "sex": adult["sex"],
            "buys": adult["income"].str.startswith(">").astype(int),
        }
    )


def keen_chance(table: pd.DataFrame) -> np.ndarray:
    """On the phone, married customers mostly sound as they mean. Others sound keen at random."""
    return np.where(table["married"] == "yes", np.where(table["buys"], 0.98, 0.02), 0.35)


def offer_chance(keen: np.ndarray) -> np.ndarray:
    """Agents go by the call. Given the chance that a customer sounds keen, it is the mean."""
    return LAPSE + (1 - 2 * LAPSE) * keen


def offer_profit(table: pd.DataFrame) -> np.ndarray:
    return np.where(table["buys"], SALE, WASTE)


def simulated(seed: int = 0) -> pd.DataFrame:
    """Every customer, with the agent's impression and decision, and the profit."""
    rng = np.random.default_rng(seed)
    table = customers(rng)
    keen = rng.random(len(table)) < keen_chance(table)
    offered = rng.random(len(table)) < offer_chance(keen)
    return table.assign(
        **{IMPRESSION: np.where(keen, "keen", "cool")},
        decision=np.where(offered, "offer", "skip"),
        profit=offered * offer_profit(table),
    )


if __name__ == "__main__":
    table = simulated()
    log = table.drop(columns="buys")
    new = table.drop(columns="profit").rename(columns={"decision": "agent_would"})
    write_table(log[LOG], HERE / "offers" / "log.csv")
    write_table(log[LATER], HERE / "offers" / "later.csv")
    write_table(new[NEW], HERE / "offers" / "new.csv")
