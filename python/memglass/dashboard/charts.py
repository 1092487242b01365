"""The geometry of the charts. Coordinates are percentages, from the top left corner."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

from memglass.dashboard.monitor import Moment
from memglass.reports.size import Sizing
from memglass.views import units

SHORTEST_SPAN_SECONDS = 60
MOST_READOUTS = 50

Place = tuple[float, float]


@dataclass(frozen=True)
class Line:
    name: str
    stroke: str  # SVG paths.
    fill: str


@dataclass(frozen=True)
class Label:
    at: float
    text: str


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    rows: list[Label]
    columns: list[Label]
    readouts: list[Label]  # Each shows while the pointer is near it.
    readout_width: float
    mark: tuple[Place, str] | None = None


def rates(moments: Sequence[Moment]) -> Chart:
    names = ("hits", "misses", "writes")
    series = {name: [moment.per_second.get(name) for moment in moments] for name in names}
    top = round_up(max((rate or 0 for rates in series.values() for rate in rates), default=0), 10)
    readouts = [
        ", ".join(f"{it.per_second[name]:,.0f} {name}" for name in names if it.per_second)
        for it in moments
    ]
    rows = [Label(100 - 50 * half, units.brief(round(top * half / 2))) for half in range(3)]
    return over_time(moments, series, top, rows, readouts)


def hit_ratio(moments: Sequence[Moment]) -> Chart:
    ratios = [moment.hit_ratio for moment in moments]
    readouts = ["" if ratio is None else f"{ratio:.1%}" for ratio in ratios]
    return over_time(moments, {"ratio": ratios}, 1, percent_rows(1), readouts)


def over_time(
    moments: Sequence[Moment],
    series: Mapping[str, Sequence[float | None]],
    top: float,
    rows: list[Label],
    readouts: list[str],
) -> Chart:
    end = moments[-1].time
    span = max(end - moments[0].time, SHORTEST_SPAN_SECONDS)
    across = [100 - 100 * (end - moment.time) / span for moment in moments]
    stride = math.ceil(len(moments) / MOST_READOUTS)
    return Chart(
        [line(name, across, values, top) for name, values in series.items()],
        rows,
        [Label(0, f"{units.duration(round(span))} ago"), Label(100, "now")],
        [
            Label(at, f"{units.local_time(moment.time):%H:%M:%S} · {text or 'no data'}")
            for at, moment, text in list(zip(across, moments, readouts, strict=True))[::-stride]
        ],
        stride * (100 - across[0]) / max(len(moments) - 1, 1),
    )


def size_curve(sizing: Sizing) -> Chart:
    """Memory is on a logarithmic scale."""
    curve = sizing.curve
    least, most = curve[0].memory, curve[-1].memory
    across = [100 * math.log(it.memory / least) / math.log(most / least) for it in curve]
    top = round_up(100 * max(point.miss_ratio for point in curve), 2) / 100
    placed = list(zip(across, curve, strict=True))
    today, now = min(placed, key=lambda entry: abs(entry[1].memory - sizing.memory))
    return Chart(
        [line("curve", across, [point.miss_ratio for point in curve], top)],
        percent_rows(top),
        [Label(at, units.size(it.memory)) for at, it in (placed[0], (today, now), placed[-1])],
        [Label(at, f"{units.size(it.memory)} · {it.miss_ratio:.1%} misses") for at, it in placed],
        100 / (len(curve) - 1),
        ((today, 100 - 100 * now.miss_ratio / top), f"today {now.miss_ratio:.1%}"),
    )


def line(name: str, across: Sequence[float], values: Sequence[float | None], top: float) -> Line:
    """It breaks where a value is not known."""
    stroke = fill = ""
    for run in unbroken(across, values, top):
        path = "M" + "L".join(f"{x:.2f} {y:.2f}" for x, y in run)
        stroke += path
        fill += f"{path}V100H{run[0][0]:.2f}Z"
    return Line(name, stroke, fill)


def unbroken(
    across: Sequence[float], values: Sequence[float | None], top: float
) -> Iterator[list[Place]]:
    for _, run in groupby(zip(across, values, strict=True), lambda entry: entry[1] is None):
        if places := [(x, 100 - 100 * value / top) for x, value in run if value is not None]:
            yield places


def percent_rows(top: float) -> list[Label]:
    return [Label(100 - 50 * half, f"{round(50 * top * half, 1):g}%") for half in range(3)]


def round_up(value: float, least: float) -> float:
    """To a number whose half is round too."""
    power: float = 10 ** math.floor(math.log10(max(value, least)))
    steps = (power * step for step in (1, 1.2, 1.6, 2, 3, 4, 6, 8, 10))
    return next(step for step in steps if step >= max(value, least))


def stacked(parts: Mapping[str, float], whole: float) -> list[tuple[str, float, float]]:
    """The name, start and width of each part of a bar."""
    widths = {name: 100 * part / whole for name, part in parts.items() if part and whole}
    starts = accumulate(widths.values(), initial=0.0)
    return [(name, start, widths[name]) for name, start in zip(widths, starts, strict=False)]
