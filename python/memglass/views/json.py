"""What `--json` prints."""

import json

from msgspec import Struct, structs

from memglass.events import StoreEvent


def render(result: object) -> str:
    return json.dumps(result, default=fields_of)


def fields_of(result: Struct) -> dict[str, object]:
    fields = structs.asdict(result)
    if isinstance(result, StoreEvent):
        for name in ("rule", "value"):
            if fields[name] is None:
                del fields[name]  # As in the audit log.
    return fields
