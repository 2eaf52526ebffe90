"""The periods that a search has covered. They are sorted and do not overlap, and each excludes its end."""

from collections.abc import Iterator

from archiver.post import moment

DAY = 86_400_000

Periods = list[list[int]]


def including(periods: Periods, start: int, end: int) -> Periods:
    merged: Periods = []
    for period in sorted([*periods, [start, end]] if start < end else periods):
        if merged and period[0] <= merged[-1][1]:
            merged[-1] = [merged[-1][0], max(merged[-1][1], period[1])]
        else:
            merged.append(period)
    return merged


def uncovered(periods: Periods, start: int, end: int) -> Iterator[tuple[int, int]]:
    for covered_from, covered_to in [*periods, [end, end]]:
        if start < min(covered_from, end):
            yield start, min(covered_from, end)
        start = max(start, covered_to)


def by_day(start: int, end: int) -> Iterator[tuple[int, int]]:
    """The period, cut at each midnight UTC."""
    while start < end:
        midnight = start - start % DAY + DAY
        yield start, min(midnight, end)
        start = midnight


def stamp(milliseconds: int) -> str:
    """A time as X takes it."""
    return f"{moment(milliseconds):%Y-%m-%dT%H:%M:%SZ}"
