"""Whether a team names people, or leaves the humans' cases to be dealt as they are today.

People's scores are noisy, so among people who are alike the best router mostly follows that noise.
"""

from lcp_mip.core.classes import Candidates
from lcp_mip.core.clock import Clock
from lcp_mip.core.instance import Instance
from lcp_mip.core.rules import AI
from lcp_mip.core.staff import is_dealt, pooled
from lcp_mip.fitting.candidates import Candidate, Search
from lcp_mip.fitting.selection import Selection
from lcp_mip.fitting.settings import Humans, Menu
from lcp_mip.validation.intervals import LEVEL

_NAMED_LEVEL = LEVEL / 4  # the teams that name people get this much of the level


def searched(
    train: Instance, judged: Instance, menu: Menu, clock: Clock, *, validate: bool, rivals: bool
) -> tuple[Search, Selection]:
    """The search that the saved team comes from, and its candidates."""
    if not (is_dealt(train) and _may_pool(menu)):
        search = Search(train, judged, menu)
        return search, Selection(search, search.find(clock, validate=validate, rivals=rivals))

    whole = pooled(train)
    dealt = Search(whole, pooled(judged), Menu(whole, menu.options, LEVEL - _NAMED_LEVEL))
    named = Search(train, judged, Menu(train, menu.options, _NAMED_LEVEL, routed=True))
    with clock.part(1 / 2) as half:
        plain = dealt.find(half, validate=validate, rivals=rivals)
    alone = [candidate for candidate in plain if candidate.setting.classes in named.menu.rivals]
    routed = named.find(clock, validate=validate, rivals=False)
    dealt.cut_short = named.cut_short = dealt.cut_short or named.cut_short
    as_today, by_name = Selection(dealt, plain), Selection(named, [*routed, *alone])
    if _beats(by_name.best(None), as_today.best(None), judged):
        return named, by_name
    return dealt, as_today


def _may_pool(menu: Menu) -> bool:
    """Not where the user named both classes, or gave anything that may count people by position."""
    options = menu.options
    if options.constraints or isinstance(options.router_class, Candidates):
        return False
    return any(classes.router == Humans() for classes in menu.eligible)


def _beats(named: Candidate | None, plain: Candidate | None, judged: Instance) -> bool:
    """Whether it is a standard error ahead in cross-validation; two if the AI gets no case."""
    if named is None or plain is None:
        return named is not None
    if named.thin != plain.thin:
        return plain.thin
    if named.validation is None or plain.validation is None:
        return False
    lead = named.paired.estimate(named.validation.gains - plain.validation.gains)
    if lead.low is None:
        return False
    if (named.paired.decisions.route == AI).any():
        return lead.value > (lead.value - lead.low) / 2
    return lead.low > 0
