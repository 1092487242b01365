"""The settings as the JSON that the Rust core deserializes."""

import os
from operator import attrgetter
from pathlib import Path

import msgspec

from memglass.config.build import types_of
from memglass.config.model import Config, Table
from memglass.config.values import Amount, Mode, Size


def encode(config: Config) -> bytes:
    """A Rust struct names what it needs: a whole table (`tls`), or one key (`history.keys`)."""
    document = msgspec.structs.asdict(config)
    document |= {key: attrgetter(key)(config) for key in types_of(Config)}
    del document["plugins"]  # They stay in Python, and may be any object.
    document["families"] = [list(entry) for entry in config.families.items()]  # Order matters.
    if not config.history.enabled:
        document["history.percent"] = 0
    tls = msgspec.structs.replace(config.tls, key=config.tls.key or config.tls.chain_cert)
    document["tls"] = tls if tls.active else None
    return msgspec.json.encode(jsonable(document))


def jsonable(value: object) -> object:
    """A path or key pattern that is not UTF-8 becomes an array of bytes, for `serde_bytes`."""
    match value:
        case Table():
            return jsonable(msgspec.structs.asdict(value))
        case dict():
            return {key: jsonable(item) for key, item in value.items()}
        case list():
            return [jsonable(item) for item in value]
        case Amount(percent=None):
            return {"bytes": int(Size.parse(value))}
        case Amount():
            return {"percent": float(value.removesuffix("%"))}
        case Size() | Mode():
            return int(value)
        case str() | Path():
            raw = os.fsencode(value) if isinstance(value, Path) else key_patterns([value])[0]
            try:
                return raw.decode()
            except UnicodeDecodeError:
                return list(raw)
        case _:
            return value


def key_patterns(patterns: list[str]) -> list[bytes]:
    return [pattern.encode(errors="surrogateescape") for pattern in patterns]
