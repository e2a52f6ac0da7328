"""Writes the two simulated logs in logs/: `python instances/make_logs.py`."""

from pathlib import Path

import numpy as np
import pandas as pd

from lcp_mip.io.tables import write_table
from lcp_mip.paper.stylized import stylized_log

HERE = Path(__file__).parent
SOURCE = HERE.parent / "lcp_mip" / "paper" / "data" / "german_credit.csv"
REPAID, DEFAULTED = 1, -2  # the reward of an approved loan; a declined one earns nothing

# Per column: its codes' prefix, the number of the first code, and the levels in that order.
LEVELS = {
    "status": ("A1", 1, "overdrawn, under 200 DM, 200 DM or more, no account"),
    "credit_history": ("A3", 0, "all repaid, all repaid here, repaid so far, delays, critical"),
    "purpose": (
        "A4",
        0,
        "new car, used car, furniture, radio or TV, appliances, repairs, education, vacation, "
        "retraining, business, other",
    ),
    "savings": ("A6", 1, "under 100 DM, 100-500 DM, 500-1000 DM, 1000 DM or more, no savings"),
    "employment": ("A7", 1, "unemployed, under 1 year, 1-4 years, 4-7 years, 7 years or more"),
    "personal_status": ("A9", 1, "divorced man, woman, single man, married or widowed man"),
    "debtors": ("A10", 1, "sole debtor, co-applicant, guarantor"),
    "property": ("A12", 1, "real estate, life insurance, car or other, no property"),
    "other_plans": ("A14", 1, "at a bank, at stores, no other plans"),
    "housing": ("A15", 1, "rented, owned, free"),
    "job": ("A17", 1, "unskilled non-resident, unskilled resident, skilled, highly qualified"),
    "telephone": ("A19", 1, "no telephone, registered"),
    "foreign_worker": ("A20", 1, "foreign, local"),
}


def applicants() -> pd.DataFrame:
    table = pd.read_csv(SOURCE)
    for column, (prefix, first, levels) in LEVELS.items():
        names = {f"{prefix}{k}": name for k, name in enumerate(levels.split(", "), first)}
        table[column] = table[column].map(names)
    return table.rename(columns={"status": "checking", "duration": "months"})


def approval_chance(table: pd.DataFrame) -> np.ndarray:
    """Officers weigh the file on loans of over a year, and hardly look at shorter ones."""
    merit = (
        table["checking"].map({"overdrawn": -1.2, "under 200 DM": -0.7}).fillna(1.0)
        + table["credit_history"].map({"all repaid": -1, "all repaid here": -1}).fillna(0.0)
        + 0.7 * (table["credit_history"] == "critical")
        + 0.7 * table["savings"].isin(["1000 DM or more", "no savings"])
        + table["purpose"].map({"used car": 1.0, "new car": -0.5, "education": -0.7}).fillna(0.0)
        + 0.5 * (table["other_plans"] == "no other plans")
        - (table["months"] - 12) / 30
    )
    careful = np.clip(1 / (1 + np.exp(-4 * merit)), 0.1, 0.9)
    return np.where(table["months"] > 12, careful, 0.5)


def credit_log(seed: int = 0) -> pd.DataFrame:
    table = applicants()
    repaid = table.pop("credit") == "good"
    approved = np.random.default_rng(seed).random(len(table)) < approval_chance(table)
    return table.assign(
        decision=np.where(approved, "approve", "decline"),
        profit=approved * np.where(repaid, REPAID, DEFAULTED),
    )


if __name__ == "__main__":
    write_table(stylized_log(2_000, 0).round(4), HERE / "logs" / "stylized.csv")
    write_table(credit_log(), HERE / "logs" / "credit.csv")
