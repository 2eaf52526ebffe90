"""Gathering what `verify` finds wrong into one sentence for each kind of fault."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

REBUILD_MENDS = "`archive rebuild` mends that."

_NAMED = 20  # of each kind of fault; the rest are only counted


@dataclass
class Faults:
    counts: Counter[str] = field(default_factory=Counter)
    names: dict[str, list[str]] = field(default_factory=dict)

    def add(self, fault: str, names: Iterable[str]) -> None:
        """`fault` says what is wrong with each of the things that are named, such as "missing from tweets"."""
        for name in names:
            self.counts[fault] += 1
            if self.counts[fault] <= _NAMED:
                self.names.setdefault(fault, []).append(name)

    def merge(self, other: "Faults") -> None:
        self.counts += other.counts
        for fault, names in other.names.items():
            self.names[fault] = (self.names.get(fault, []) + names)[:_NAMED]

    def sentences(self, remedy: str) -> list[str]:
        return [
            f"{count:,} {fault}: {', '.join(self.names[fault])}{' and more' if count > _NAMED else ''}. {remedy}"
            for fault, count in self.counts.items()
        ]


def described(fault: str, names: Iterable[str], remedy: str) -> list[str]:
    """The sentence for one kind of fault, or none if nothing is named."""
    faults = Faults()
    faults.add(fault, names)
    return faults.sentences(remedy)
