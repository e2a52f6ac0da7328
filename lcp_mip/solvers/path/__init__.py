"""The path MIP: the best team under linear rows, with no variable per case.

A *block* is a router and the policy's root cut. A *column* is a subtree on one side of that cut.
A team is one block and one column on each side, and its loss and its use of each row are the sums
of theirs. There are far too many to list, so the solve rests on three invariants:

1. At any prices of at least 0, a feasible team's loss is at least its *priced* loss: its loss plus
   the price of each row times its excess over that row's limit. So the least priced loss, which
   the search finds exactly, is a lower bound (prices.py).
2. For the same reason, a feasible team with a loss of at most some *level* has a priced loss of at
   most that level. Listing what is priced under the level therefore misses no such team, and a
   column can be dropped if another on its side is no worse in loss and in every use (columns.py).
3. Once every listed block has been *probed* for its best feasible pair of columns, no feasible team
   under the level is unknown. The level rises until it reaches the best team's loss, which proves
   that team optimal, or every possible loss, which proves the rows infeasible (solve.py).

Where the routers are too many to list, the two trees swap these roles (blocks.py).
"""
