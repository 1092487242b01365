"""Numbers as people say them."""

from datetime import datetime

SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def duration(seconds: float) -> str:
    """`212ms`, `1.5s`, `4m 12s` or `3d 2h`: never more than two units."""
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.0f}ms"
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    rest = round(seconds)
    parts: list[tuple[int, str]] = []
    for unit, length in SECONDS_IN.items():
        amount, rest = divmod(rest, length)
        if amount or parts:
            parts.append((amount, unit))
    return " ".join(f"{amount}{unit}" for amount, unit in parts[:2] if amount)


def size(length: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if length < 1024 or unit == "TiB":
            break
        length /= 1024
    return f"{round(length, 0 if unit == 'B' else 1):g} {unit}"


def brief(count: int) -> str:
    """In at most 6 characters: `99,999`, `100k` or `1.23M`."""
    if count < 100_000:
        return f"{count:,}"
    rounded = float(f"{count:.3g}")
    thousands = min((len(f"{rounded:.0f}") - 1) // 3, 4)
    return f"{rounded / 1000**thousands:g}{'kMGT'[thousands - 1]}"


def share(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else "-"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local_time(unix_time: float) -> datetime:
    return datetime.fromtimestamp(unix_time).astimezone()


def clock(unix_time: float) -> str:
    return local_time(unix_time).strftime("%H:%M:%S.%f")[:-3]
