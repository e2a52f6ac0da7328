"""A plain exact search for teams with one human, to compare with: no bounds, and one thread.

It tries every router, and finds the best policy of depth 2 for each from a histogram of every pair
of features. That takes O(routers × (cases × features² + cuts²) × actions).
"""

import itertools

import numba
import numpy as np


def best_value(X, gamma, human, router_depth):
    """The highest mean reward of a router of this depth with a policy of depth 2."""
    codes = np.column_stack([np.unique(x, return_inverse=True)[1] for x in X.T])
    cuts = [code <= cut for code in codes.T for cut in range(code.max())]
    nobody = np.zeros(len(X), bool)
    routes = [nobody, ~nobody, *cuts, *(~cut for cut in cuts)]
    if router_depth == 2:
        routes = (np.where(*choice) for choice in itertools.product(cuts, routes, routes))
    totals = (
        human[~ai].sum() + _best_policy(codes[ai], gamma[ai], codes.max() + 1) for ai in routes
    )
    return max(totals) / len(X)


@numba.njit(cache=True)
def _best_policy(codes, gamma, levels):
    features, actions = codes.shape[1], gamma.shape[1]
    best = -np.inf
    for root in range(features):
        stumps = np.full((levels, 2), -np.inf)  # by the root's cut and side
        for child in range(features):
            below = np.zeros((levels, levels, actions))  # sums over the cases up to both codes
            for case in range(len(codes)):
                for action in range(actions):
                    below[codes[case, root], codes[case, child], action] += gamma[case, action]
            for code in range(1, levels):
                below[code] += below[code - 1]
            for code in range(1, levels):
                below[:, code] += below[:, code - 1]
            for a in range(levels):
                for b in range(levels):
                    first = second = third = fourth = -np.inf
                    for k in range(actions):
                        both, left, low = below[a, b, k], below[a, -1, k], below[-1, b, k]
                        first, second = max(first, both), max(second, left - both)
                        third = max(third, low - both)
                        fourth = max(fourth, below[-1, -1, k] - left - low + both)
                    stumps[a, 0] = max(stumps[a, 0], first + second)
                    stumps[a, 1] = max(stumps[a, 1], third + fourth)
        best = max(best, (stumps[:, 0] + stumps[:, 1]).max())
    return best
