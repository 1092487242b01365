"""Lines of an audit log, with their times in seconds after START."""

import json

START = 1_700_000_000


def event(seconds, key="k", op="set", outcome="stored", **fields):
    return {
        "seq": 1,
        "time": START + seconds,
        "op": op,
        "key": key,
        "outcome": outcome,
        "reason": None,
        "writer": "web",
        "address": "127.0.0.1:50712",
        "flags": 0,
        "ttl": 0,
        "size": 6,
        "cas": 387,
        "previous": None,
        "findings": [],
    } | fields


def flush(seconds):
    return event(seconds, None, "flush_all", "flushed", writer="admin", size=None, ttl=None)


def gap(seconds, missed):
    return {"time": START + seconds, "op": "gap", "missed": missed}


def text_of(lines):
    spelled = (json.dumps(line, separators=(",", ":"), ensure_ascii=False) for line in lines)
    return "".join(f"{line}\n" for line in spelled).encode()
