"""One account's grants, as day after day is paid from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from operator import eq

from autoscaler.model.adjustments import GrantTerms


@dataclass
class GrantBalance:
    terms: GrantTerms
    drawn: dict[date, Fraction]
    """By day, so that an edited grant can leave out what came before its new start."""
    left: Fraction

    def is_live(self, day: date) -> bool:
        return self.terms.starts <= day < self.terms.expires

    def draw(self, day: date, amount: Fraction) -> None:
        self.drawn[day] = self.drawn.get(day, 0) + amount
        self.left -= amount

    def refund(self, day: date, amount: Fraction) -> None:
        self.left += amount
        # An amount that was lowered below what had been drawn leaves more than that to undo.
        undone = _spent(self.terms, self.drawn) - (Fraction(self.terms.amount) - self.left)
        self.drawn[day] = self.drawn.get(day, 0) - undone

    def under(self, terms: GrantTerms) -> "GrantBalance":
        drawn, spent = dict(self.drawn), _spent(terms, self.drawn)
        if spent < 0:  # a refund, of what was drawn before the new start
            drawn[terms.starts], spent = drawn.get(terms.starts, 0) - spent, Fraction()
        return GrantBalance(terms, drawn, max(Fraction(terms.amount) - spent, Fraction()))


class GrantBalances:
    def __init__(self) -> None:
        self.pots: list[GrantBalance] = []
        self._removed: Sequence[GrantBalance] = ()
        """A grant that is taken out of the fleet file and put back is not whole again."""

    def copy(self) -> "GrantBalances":
        twin = GrantBalances()
        twin.pots = [GrantBalance(pot.terms, dict(pot.drawn), pot.left) for pot in self.pots]
        twin._removed = self._removed
        return twin

    def left_on(self, day: date) -> Fraction:
        return sum((pot.left for pot in self.pots if pot.is_live(day)), Fraction())

    def pay(self, day: date, due: Fraction) -> Fraction:
        """From the live grant that expires first. Returns how much credit that took."""
        paid = Fraction()
        for pot in self.pots:
            if pot.is_live(day) and (amount := min(due - paid, pot.left)):
                pot.draw(day, amount)
                paid += amount
        return paid

    def set_left(self, day: date, target: Fraction) -> None:
        """A surplus goes back to the grant that was drawn on last, up to its amount."""
        surplus = target - self.left_on(day)
        self.pay(day, max(-surplus, Fraction()))
        for pot in reversed(self.pots):
            if surplus > 0 and pot.is_live(day):
                refund = min(surplus, Fraction(pot.terms.amount) - pot.left)
                pot.refund(day, refund)
                surplus -= refund

    def edit(self, grants: Sequence[GrantTerms]) -> None:
        """Grants have no names, so each succeeds the overlapping one that it is most like."""
        known = [*self.pots, *self._removed]
        pairs = [
            (-likeness, old, new)
            for old, pot in enumerate(known)
            for new, grant in enumerate(grants)
            if pot.terms.starts < grant.expires and grant.starts < pot.terms.expires
            if (likeness := sum(map(eq, pot.terms, grant))) >= 2 or old < len(self.pots)
        ]
        heirs: dict[int, int] = {}
        for _, old, new in sorted(pairs):
            if new not in heirs and old not in heirs.values():
                heirs[new] = old
        pots = (
            known[heirs[new]].under(grant)
            if new in heirs
            else GrantBalance(grant, {}, Fraction(grant.amount))
            for new, grant in enumerate(grants)
        )
        self.pots = sorted(pots, key=lambda pot: (pot.terms.expires, pot.terms.starts))
        self._removed = [pot for old, pot in enumerate(known) if old not in heirs.values()]


def _spent(terms: GrantTerms, drawn: Mapping[date, Fraction]) -> Fraction:
    return sum((amount for day, amount in drawn.items() if day >= terms.starts), Fraction())
