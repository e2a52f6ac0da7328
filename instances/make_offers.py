"""Writes the tutorial's tables in offers/: `python instances/make_offers.py`."""

from pathlib import Path

import numpy as np
import pandas as pd

from lcp_mip.io.tables import write_table

HERE = Path(__file__).parent
SOURCE = HERE.parent / "lcp_mip" / "paper" / "data" / "adult.csv.gz"
SALE, WASTE = 15, -10  # what an offer earns if the customer buys, and if not
MISHEARD, LAPSE = 0.02, 0.05  # how often an impression is wrong, and an agent goes against it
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
    """On the phone, most customers sound as they mean."""
    return np.where(table["buys"], 1 - MISHEARD, MISHEARD)


def offer_chance(table: pd.DataFrame, keen: np.ndarray) -> np.ndarray:
    """Agents ring the married and go by the call. To the others they make offers at random.

    `keen` says who sounded keen, or gives the chance of that.
    """
    return np.where(table["married"] == "yes", LAPSE + (1 - 2 * LAPSE) * keen, 0.35)


def offer_profit(table: pd.DataFrame) -> np.ndarray:
    return np.where(table["buys"], SALE, WASTE)


def simulated(seed: int = 0) -> pd.DataFrame:
    """Every customer, with the agent's impression and decision, and the profit."""
    rng = np.random.default_rng(seed)
    table = customers(rng)
    keen = rng.random(len(table)) < keen_chance(table)
    offered = rng.random(len(table)) < offer_chance(table, keen)
    impression = np.select([table["married"] == "no", keen], ["no call", "keen"], "cool")
    return table.assign(
        **{IMPRESSION: impression},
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
