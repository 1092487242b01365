"""What the templates may call. They use the same words and units as the commands."""

from jinja2 import Environment, StrictUndefined

from memglass import _core
from memglass.dashboard import charts
from memglass.dashboard.redaction import DIGEST
from memglass.reports import balance, explain
from memglass.views import (
    advice,
    comparing,
    copies,
    doctor,
    failures,
    keys,
    nodes,
    repeats,
    size,
    units,
    wording,
)
from memglass.views import explain as explain_view
from memglass.views import flash as flash_view
from memglass.views import stats as stats_view


def equip(templates: Environment) -> None:
    templates.undefined = StrictUndefined
    templates.trim_blocks = templates.lstrip_blocks = True
    templates.filters.update(
        size=units.size,
        brief=lambda number: units.brief(round(number)),
        duration=units.duration,
        clock=lambda time: f"{units.local_time(time):%H:%M:%S}",
    )
    templates.tests.update(redacted=DIGEST.search)
    templates.globals.update(
        version=_core.VERSION,
        advice=advice,
        balance=balance,
        charts=charts,
        comparing=comparing,
        copies=copies,
        doctor=doctor,
        explain=explain,
        explain_view=explain_view,
        failures=failures,
        flash_view=flash_view,
        keys_view=keys,
        nodes_view=nodes,
        repeats=repeats,
        size_view=size,
        stats_view=stats_view,
        units=units,
        wording=wording,
    )
