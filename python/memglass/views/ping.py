"""How `ping` reads."""

from memglass.reports.ping import Ping


def render(ping: Ping) -> str:
    return f"{ping.server} answered in {ping.ms:.2f} ms"
