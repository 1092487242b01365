"""What `demo` says."""

import click

from memglass.demo.shop import INCIDENT_KEY

INTRODUCTION = """\
This is a demo, and all of its traffic is simulated. A small shop caches pages,
prices, carts and logins. A job keeps undoing an operator's change to a product,
and another fills the memory with exports that nobody reads.

Filling the cache..."""

COMMANDS = {
    f"explain {INCIDENT_KEY}": "Why is this product sold out?",
    "doctor": "What do clients get wrong?",
    "keys": "What fills the memory?",
    "size": "Would more memory help?",
    "top": "What is hot right now?",
    "tail 'cart:*'": "What is changing?",
}


def things_to_try(servers: str, page: str | None) -> str:
    width = max(map(len, COMMANDS))
    return "\n".join(
        [
            "",
            "Try these in another terminal:",
            "",
            f"  export MEMGLASS_SERVER={servers}",
            *(
                f"  memglass {words:{width}}  {click.style(f'# {question}', dim=True)}"
                for words, question in COMMANDS.items()
            ),
            "",
            f"The dashboard is at {click.style(page, bold=True)}"
            if page
            else "For a web page too, run: pip install 'memglass[dashboard]'",
            "Press Ctrl-C to stop.",
        ]
    )
