"""Writes the tutorial's tables in offers/: `python instances/make_offers.py`."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from lcp_mip.io.tables import write_table

HERE = Path(__file__).parent
SOURCE = HERE.parent / "lcp_mip" / "paper" / "data" / "adult.csv.gz"
SALE, WASTE = 15, -10  # what an offer earns if the customer buys, and if not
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


def offer_chance(table: pd.DataFrame) -> np.ndarray:
    """Agents weigh the whole file of a married customer, and call the others at random."""
    file = pd.get_dummies(table[["age", "education", "occupation", "hours", "capital_gain"]])
    file = (file - file.mean()) / file.std()
    married = table["married"] == "yes"
    experience = married & (table.index >= NEW.stop)  # customers who are in none of the tables
    model = LogisticRegression().fit(file[experience], table["buys"][experience])
    worthwhile = model.predict_proba(file)[:, 1] > WASTE / (WASTE - SALE)
    return np.where(married, np.where(worthwhile, 0.95, 0.05), 0.35)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    table = customers(rng)
    offered = rng.random(len(table)) < offer_chance(table)
    decision = np.where(offered, "offer", "skip")
    profit = offered * np.where(table["buys"], SALE, WASTE)
    log = table.drop(columns="buys").assign(decision=decision, profit=profit)
    write_table(log[LOG], HERE / "offers" / "log.csv")
    write_table(log[LATER], HERE / "offers" / "later.csv")
    write_table(table.assign(agent_would=decision)[NEW], HERE / "offers" / "new.csv")
