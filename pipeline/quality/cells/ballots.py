"""Decisions about a whole column, made from counts, so that the column need not be held whole."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

Answer = TypeVar("Answer")
Result = TypeVar("Result")


class Vote(NamedTuple):
    totals: Counter[Any]
    counts: Mapping[Any, int]
    rule: Callable[[Counter[Any]], Any]
    answer: Any


class Doubt(NamedTuple):
    """The cell at `position` of the chunk could be read in two ways. `advice` names them, and the cure."""

    column: str
    position: int
    text: str
    advice: str


@dataclass(frozen=True)
class Ballot:
    """One chunk's say. A chunk must be asked every question whose answer its cells could sway."""

    totals: defaultdict[tuple[str, str], Counter[Any]] = field(default_factory=lambda: defaultdict(Counter))
    """By column and question. All the chunks of a table share them."""
    votes: list[Vote] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    column: str = ""

    def about(self, column: str) -> "Ballot":
        return replace(self, column=column)

    def decide(self, question: str, counts: Mapping[Any, int], rule: Callable[[Counter[Any]], Answer]) -> Answer:
        """What `rule` makes of these counts and those of the other chunks so far. It is kept, so it holds no cells."""
        totals = self.totals[self.column, question]
        totals.update(counts)
        self.votes.append(Vote(totals, counts, rule, answer := rule(+totals)))
        return answer

    def anywhere(self, question: str, count: int) -> bool:
        return self.decide(question, {True: count}, bool)

    def everywhere(self, question: str, count: int, out_of: int) -> bool:
        """Not if there is no case at all."""
        return self.decide(question, {True: count, False: out_of - count}, lambda seen: seen.keys() == {True})

    def doubt(self, position: int, text: str, advice: str) -> None:
        """Not an error yet, since another chunk may settle it."""
        self.doubts.append(Doubt(self.column, position, text, advice))

    def is_outvoted(self) -> bool:
        return any(vote.rule(+vote.totals) != vote.answer for vote in self.votes)

    def withdraw(self) -> None:
        for vote in self.votes:
            vote.totals.subtract(vote.counts)


def settled(readers: Sequence[Callable[[Ballot], Result]]) -> list[Result]:
    """What each chunk's reader gives when it gets the answers that the whole table would.

    A chunk is read again only if later ones have changed an answer that it got. That ends, since a chunk's counts
    depend only on earlier answers.
    """
    totals = Ballot().totals
    ballots = [Ballot(totals) for _ in readers]
    results = [read(ballot) for read, ballot in zip(readers, ballots, strict=True)]
    while outvoted := [number for number, ballot in enumerate(ballots) if ballot.is_outvoted()]:
        for number in outvoted:
            ballots[number].withdraw()
            ballots[number] = Ballot(totals)
            results[number] = readers[number](ballots[number])
    return results
