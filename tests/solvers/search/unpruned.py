"""A search with no bounds, for instances too large for the oracle's list of every team.

Cuts are rows of a boolean (cuts, cases) matrix. Losses are only ever added, never subtracted, so
a vast one cannot blur the others. It shares no code with the package.
"""

import numpy as np

from tests import oracle


def cuts_of(X):
    masks = sorted(set(oracle.tree_splits(X)))
    return distinct(np.array([[mask >> case & 1 for case in range(len(X))] for mask in masks]) > 0)


def distinct(cuts, min_leaf=1):
    """One cut for each way to part the cases into two sides of at least `min_leaf`."""
    held = cuts.sum(axis=1)
    cuts = cuts[np.minimum(held, cuts.shape[1] - held) >= min_leaf]
    return cuts[list({cut.tobytes(): k for k, cut in enumerate(cuts ^ cuts[:, :1])}.values())]


def tree_loss(cuts, loss, depth, penalty=0.0, min_leaf=1):
    """The lowest summed `loss[case, label]` of a tree, plus `penalty` per split."""
    leaf = np.inf if 0 < len(loss) < min_leaf else loss.sum(axis=0).min()
    if not depth or not len(cuts := distinct(cuts, min_leaf)):
        return leaf
    sides = np.vstack([cuts, ~cuts])
    if depth > 2:
        below = [tree_loss(cuts[:, s], loss[s], depth - 1, penalty, min_leaf) for s in sides]
    else:
        sides = sides.astype(float)
        below = (sides @ loss).min(axis=1)
        if depth == 2:
            both = np.min([sides * own @ sides.T for own in loss.T], axis=0)
            if min_leaf > 1:
                both[sides @ sides.T < min_leaf] = np.inf
            stumps = both[: len(cuts)] + both[len(cuts) :]
            below = np.minimum(below, stumps.min(axis=0) + penalty)
    return min(leaf, np.reshape(below, (2, -1)).sum(axis=0).min() + penalty)


def tree_sums(cuts, table, depth, split, min_leaf=1):
    """Every tree's sum of `table[case, label]`, a vector, plus `split` per split."""
    found = [table.sum(axis=0)[: 0 if 0 < len(table) < min_leaf else None]]
    for cut in distinct(cuts, min_leaf) if depth else ():
        yes, no = (tree_sums(cuts[:, s], table[s], depth - 1, split, min_leaf) for s in (cut, ~cut))
        found.append((yes[:, None] + no + split).reshape(-1, len(split)))
    return np.concatenate(found)


def routers(cuts, depth, humans, min_leaf=1):
    """Every router as (each case's route, splits), where route 0 is the AI."""
    count = cuts.shape[1]
    masks = map(oracle.bits, cuts)
    for tree in (
        oracle.trees(masks, depth, 1 + humans, count, min_leaf) if count >= min_leaf else ()
    ):
        labels = sum(label * (mask >> np.arange(count, dtype=object) & 1) for mask, label in tree)
        yield labels.astype(int), len(tree) - 1


def optimum(data, router, policy, min_leaf=1, leaf_penalty=0.0, among=slice(None), **options):
    """The best objective of two tree classes, or None. Only the cases `among` count."""
    actions, share = data.gamma.shape[1], data.weight / data.weight.sum()
    limits = list(oracle.limits(data, **options))
    tables = [-oracle.rewards(data, **options), *(table for table, _, _ in limits)]
    table = (np.stack(tables, axis=2) * share[:, None, None])[among]
    low = np.array([low for _, low, _ in limits]) - oracle.TOLERANCE
    high = np.array([high for _, _, high in limits]) + oracle.TOLERANCE
    routers_only = (table[:, :actions, 1:] == table[:, :1, 1:]).all()
    cuts, depth = cuts_of(data.X)[:, among], int(policy[5:])
    split, best = np.append(leaf_penalty, 0 * low), np.inf
    shape = (int(router[5:]), data.human.shape[1]) if router else (0, 0)
    for route, splits in routers(cuts, *shape, min_leaf):
        ai, deferred = route == 0, np.flatnonzero(route)
        own = table[ai, :actions]
        if routers_only:
            sums = own[:, :1].sum(axis=0)
            sums[0, 0] = tree_loss(cuts[:, ai], own[:, :, 0], depth, leaf_penalty, min_leaf)
        else:
            sums = tree_sums(cuts[:, ai], own, depth, split, min_leaf)
        sums = sums + table[deferred, actions - 1 + route[deferred]].sum(axis=0) + splits * split
        kept = ((low <= sums[:, 1:]) & (sums[:, 1:] <= high)).all(axis=1)
        best = min(best, sums[kept, 0].min(initial=np.inf))
    return None if best == np.inf else -best - leaf_penalty * (1 + (router is not None))
