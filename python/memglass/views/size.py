"""How `size` reads: a bar for each memory limit, and a sentence of advice."""

from collections.abc import Iterator
from fractions import Fraction

import click

from memglass.reports.size import Point, Sizing
from memglass.views import units, wording

BAR_WIDTH = 44
# Sizes miss alike if they differ by less than this share of all reads, or of the misses.
NEGLIGIBLE_READS = 0.005
NEGLIGIBLE_MISSES = 0.05
# Of loading, in a minute.
NEGLIGIBLE_SECONDS = 1
# The advice is the least memory that brings this much of what the most would.
MOST_OF_THE_GAIN = 0.75


def render(sizing: Sizing) -> str:
    reads = units.counted(sizing.reads, "recent read")
    if not sizing.curve:
        return wording.paragraph(
            f"There is too little traffic to tell: {reads}. Ask again after a few thousand more."
        )
    pool = f" on {sizing.nodes} nodes" if sizing.nodes > 1 else ""
    rows = (row(sizing, point) for point in sizing.curve)
    what = "Miss ratio and loading a minute" if has_loading(sizing) else "Miss ratio"
    chart = "\n".join([f"{what} by memory, estimated from {reads}{pool}", "", *rows])
    return "\n\n".join([chart, *map(wording.paragraph, [advice(sizing), *cautions(sizing)])])


def row(sizing: Sizing, point: Point) -> str:
    # On a scale of its own, a ratio of next to nothing would look alarming.
    longest = max(sizing.curve[0].miss_ratio, 10 * NEGLIGIBLE_READS)
    bar = "█" * round(BAR_WIDTH * point.miss_ratio / longest)
    is_now = point.memory == sizing.memory
    label = "now" if is_now else f"{factor(sizing, point)}x"
    loading = f"{units.duration(point.loading_seconds):>7}  " if has_loading(sizing) else ""
    figures = f"{label:>4}  {units.size(point.memory):>10}  {point.miss_ratio:>6.1%}  {loading}"
    text = (figures + bar).rstrip()
    return click.style(text, bold=True) if is_now else text


def has_loading(sizing: Sizing) -> bool:
    return sizing.curve[0].loading_seconds >= NEGLIGIBLE_SECONDS


def advice(sizing: Sizing) -> str:
    (now,) = (point for point in sizing.curve if point.memory == sizing.memory)
    margin = max(NEGLIGIBLE_READS, NEGLIGIBLE_MISSES * now.miss_ratio)
    gain = now.miss_ratio - sizing.curve[-1].miss_ratio
    if gain > margin:
        goal = now.miss_ratio - MOST_OF_THE_GAIN * gain
        best = next(point for point in sizing.curve if point.miss_ratio <= goal)
        return (
            f"More memory would help: {setting(sizing, best)} would cut misses from "
            f"{now.miss_ratio:.1%} to about {best.miss_ratio:.1%} of reads{in_time(now, best)}."
        )
    if sizing.is_filling:
        return "It is too early to tell whether less memory would do."
    least = next(point for point in sizing.curve if point.miss_ratio <= now.miss_ratio + margin)
    if least.memory < now.memory and {"flash", "rules"}.isdisjoint(sizing.unknowns):
        return (
            f"There is memory to spare: {setting(sizing, least)} would miss about "
            f"{least.miss_ratio:.1%} of reads, against {now.miss_ratio:.1%} now"
            f"{in_time(now, least)}. Keys that have no other copy, such as logins, would be "
            "evicted sooner unless a rule reserves memory for them."
        )
    if sizing.unknowns:
        return "More memory would hardly help, and it cannot tell whether less would do."
    half = sizing.curve[sizing.curve.index(now) - 1]
    return (
        "The size is about right: more memory would hardly help, and half as much would "
        f"raise misses from {now.miss_ratio:.1%} to about {half.miss_ratio:.1%} of reads"
        f"{in_time(now, half)}."
    )


def in_time(now: Point, other: Point) -> str:
    """The end of a sentence about the other size."""
    change = other.loading_seconds - now.loading_seconds
    if abs(change) < NEGLIGIBLE_SECONDS:
        return ""
    return (
        f", and {'add' if change > 0 else 'save'} {units.duration(abs(change))} of loading a minute"
    )


def cautions(sizing: Sizing) -> Iterator[str]:
    if sizing.is_filling:
        yield (
            f"{'A node' if sizing.nodes > 1 else 'This node'} is still filling. Ask again once it "
            "evicts, or has not grown for 15 minutes."
        )
    now = sizing.miss_ratio or 0
    if "compression" in sizing.unknowns and sizing.curve[0].miss_ratio > now + NEGLIGIBLE_READS:
        yield (
            "The cache has not had to compress all that it can, so it cannot tell how much a "
            "smaller one would hold. The smaller sizes would miss at most as shown."
        )
    if "flash" in sizing.unknowns:
        yield (
            "The estimate leaves out flash. While the file has room, more memory makes reads "
            "quicker but hardly saves a miss."
        )
    if "rules" in sizing.unknowns:
        yield (
            "The estimate leaves out the max_memory and reserve_memory of rules, so it cannot tell "
            "what those would do at other sizes."
        )


def factor(sizing: Sizing, point: Point) -> Fraction:
    return Fraction(point.memory, sizing.memory).limit_denominator(4)


def setting(sizing: Sizing, point: Point) -> str:
    if sizing.nodes > 1:
        return f"{units.size(point.memory)} in all ({factor(sizing, point)}x on each node)"
    # The least that -m can be is 2.
    return f"-m {max(-(-point.memory // 2**20), 2)}"
