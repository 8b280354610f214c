"""What the rules make of a reply."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Grade:
    is_right: bool
    reason: str
    """A clause about the reply, such as "it denies the gold"."""
    is_unsure: bool = False
    """It is accepted on a loose match, and so may be wrong."""


GIVEN = Grade(True, "it gives the gold")
NOT_GIVEN = Grade(False, "it does not give the gold")


def wrong(reason: str) -> Grade:
    return Grade(False, reason)


def unsure(reason: str) -> Grade:
    return Grade(True, reason, is_unsure=True)


AMONG_OTHERS = unsure("it gives the gold among other candidates")
ONLY_MENTIONED = wrong("it mentions the gold, but does not give it as the answer")


def best(grades: Iterable[Grade]) -> Grade:
    """The surest acceptance, or else a refusal that says more than that the gold is absent."""
    return max(grades, key=lambda one: (one.is_right, not one.is_unsure, one != NOT_GIVEN), default=NOT_GIVEN)
