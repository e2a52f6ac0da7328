"""Section 5.4: people's decisions to buy or leave an item in WebShop.

The format comes from the site's logging code. This loader has never met the real files.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lcp_mip.core.errors import InputError
from lcp_mip.paper.population import Population

_OUTCOMES = np.array([[1.0, -1.0], [-1.0, 3.0]])  # [the item is the goal's, it is bought]
_NOISE = 0.1


def webshop_population(folder: Path) -> Population:
    """One case per visit to an item, from a folder with a JSON Lines file per shopping trip."""
    # The archive was made on a Mac, which adds a file ._NAME of attributes for each file.
    trips = sorted(folder.rglob("[!.]*.jsonl"))
    visits = pd.DataFrame([{**v, "trip": k} for k, path in enumerate(trips) for v in _visits(path)])
    if visits.empty:
        raise InputError(f"{folder}: expected a folder of .jsonl trips with visits to item pages")
    optimal, bought, trip = (visits.pop(name).to_numpy() for name in ("optimal", "bought", "trip"))
    return Population(visits, _OUTCOMES[optimal.astype(np.intp)], 1.0 * bought, _NOISE, trip)


def _visits(path: Path) -> Iterator[dict[str, Any]]:
    """Consecutive views of one item, its sub-pages included, are one visit."""
    visits: list[tuple[str, dict[str, Any]]] = []
    searches, current, bought = set(), None, None
    for number, line in enumerate(path.read_bytes().splitlines(), start=1):
        if not line.strip():
            continue
        try:
            view = json.loads(line)
            if view["page"] == "done":
                bought = view["content"]["asin"]
                break
            if view["page"] in ("index", "search_results"):
                current = None
            elif view["page"] == "item_page" and view["content"]["asin"] != current:
                current = view["content"]["asin"]
                searches.add(str(view["content"]["keywords"]))
                visit = _features(view["goal"], view["content"]) | {
                    "searches": len(searches),
                    "earlier_visits": len(visits),
                    "seen_before": any(item == current for item, _ in visits),
                    "optimal": current == view["goal"]["asin"],
                }
                visits.append((current, visit))
        except (KeyError, TypeError, ValueError) as error:
            fault = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}, line {number}: not a WebShop page view: {fault}") from None
    return (visit | {"bought": item == bought} for item, visit in visits)


def _features(goal: dict[str, Any], content: dict[str, Any]) -> dict[str, Any]:
    """What is known on arrival at the item.

    The goal's `asin` and `name` are the answer, and the options chosen are part of the decision.
    """
    wanted, keywords = _words(goal["instruction_text"]), _words(content["keywords"])
    return {
        "category": str(goal["category"]),
        "price_upper": float(goal["price_upper"]),
        "attributes": len(goal["attributes"]),
        "goal_options": len(goal["goal_options"]),
        "instruction_words": len(wanted),
        "keywords": len(keywords),
        "instruction_searched": len(wanted & keywords) / max(len(wanted), 1),
        "results_page": int(content["page"]),
    }


def _words(text: object) -> set[str]:
    """The words of a sentence, a list of words, or such a list as text."""
    return set(re.findall(r"\w+", str(text).lower()))
