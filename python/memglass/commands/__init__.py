"""The commands that look into a running server.

Every server start imports this package, so its modules load rich and ssl only when they run.
"""

import click

from memglass.commands import doctor, explain, ping, stats, tail, top

COMMANDS: list[click.Command] = [
    explain.explain,
    tail.tail,
    doctor.doctor,
    top.top,
    stats.stats,
    ping.ping,
]
