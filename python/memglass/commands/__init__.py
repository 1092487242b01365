"""The commands that look into a running server. Each reads its options, fetches a result with
`memglass.reports`, and prints it with `memglass.views`.

Every server start imports this package, so rich and ssl are loaded only when a command needs them.
"""

import click

from memglass.commands import (
    clients,
    dashboard,
    delete,
    demo,
    doctor,
    explain,
    keys,
    log,
    ping,
    rules,
    size,
    stats,
    tail,
    top,
)

COMMANDS: list[click.Command] = [
    explain.command,
    tail.command,
    log.command,
    doctor.command,
    rules.command,
    keys.command,
    size.command,
    top.command,
    clients.command,
    stats.command,
    delete.command,
    ping.command,
    dashboard.command,
    demo.command,
]
