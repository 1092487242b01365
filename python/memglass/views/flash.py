"""How the counters of flash read, in `stats` and on the dashboard."""

from collections import Counter

from memglass.reports.stats import flash_latencies
from memglass.views import units


def holding(count: Counter[str]) -> str:
    used, limit = count["extstore_bytes_used"], count["extstore_limit_maxbytes"]
    words = f"{units.size(used)} of {units.size(limit)} ({units.share(used, limit)})"
    words += f" in {units.counted(count['extstore_objects_used'], 'item')}"
    if count["flash_value_bytes"] > 1.1 * used > 0:
        words += f", compressed {count['flash_value_bytes'] / used:.1f}x"
    return words


def reads(count: Counter[str]) -> str:
    words = units.counted(count["extstore_objects_read"], "read")
    if median := latency(count, 0.5):
        words += f", half {median} and 99% {latency(count, 0.99)}"
    return words


def work(count: Counter[str]) -> str:
    words = f"{reads(count)}; {units.size(count['extstore_bytes_written'])} written"
    errors = count["flash_errors"]
    return f"{words}; {units.counted(errors, 'error')}" if errors else words


def latency(count: Counter[str], share: float) -> str:
    """What this share of the reads has taken. It is empty if none has been timed."""
    buckets = flash_latencies(count)
    if not buckets:
        return ""
    total = count["extstore_objects_read"]
    within = [micros for micros, number in buckets if number >= share * total > 0]
    if not within:
        return f"over {buckets[-1][0] / 1000:g}ms" if total else ""
    return f"within {within[0] / 1000:g}ms"
