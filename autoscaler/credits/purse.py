"""One account's grants, as day after day is paid from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction

from autoscaler.model.adjustments import GrantTerms


@dataclass
class Pot:
    terms: GrantTerms
    drawn: dict[date, Fraction]
    """By day, so that an edited grant can keep the part that falls within its new dates."""
    left: Fraction

    def is_live(self, day: date) -> bool:
        return self.terms.starts <= day < self.terms.expires

    def draw(self, day: date, amount: Fraction) -> None:
        self.drawn[day] = self.drawn.get(day, 0) + amount
        self.left -= amount


class Purse:
    def __init__(self, pots: Iterable[Pot] = ()) -> None:
        self.pots = sorted(pots, key=lambda pot: (pot.terms.expires, pot.terms.starts))

    def copy(self) -> "Purse":
        return Purse(Pot(pot.terms, dict(pot.drawn), pot.left) for pot in self.pots)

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
                # An amount that was lowered below what had been drawn leaves more to undo.
                overdrawn = sum(pot.drawn.values()) + pot.left - Fraction(pot.terms.amount)
                pot.drawn[day] = pot.drawn.get(day, 0) - overdrawn
                pot.draw(day, -refund)
                surplus -= refund

    def edited(self, grants: Sequence[GrantTerms]) -> "Purse":
        """Grants have no names, so each succeeds the overlapping one that it is most like."""
        pairs = [
            (-sum(a == b for a, b in zip(pot.terms, grant, strict=True)), old, new)
            for old, pot in enumerate(self.pots)
            for new, grant in enumerate(grants)
            if pot.terms.starts < grant.expires and grant.starts < pot.terms.expires
        ]
        heirs: dict[int, int] = {}
        for _, old, new in sorted(pairs):
            if new not in heirs and old not in heirs.values():
                heirs[new] = old

        def pot_of(new: int, grant: GrantTerms) -> Pot:
            before = self.pots[heirs[new]].drawn if new in heirs else {}
            drawn = {day: amount for day, amount in before.items() if day >= grant.starts}
            spent = min(max(sum(drawn.values(), Fraction()), Fraction()), Fraction(grant.amount))
            return Pot(grant, drawn, Fraction(grant.amount) - spent)

        return Purse(pot_of(new, grant) for new, grant in enumerate(grants))
