"""The `memglass` command."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from memglass import _core
from memglass.config import arguments, flags, sources
from memglass.errors import ConfigError, cause
from memglass.inheritance import Inheritance
from memglass.process import console
from memglass.process.service import serve
from memglass.process.title import set_title


@contextmanager
def one_line_errors() -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        console.log.error("%s", error.format_message())
        sys.exit(error.exit_code)
    except BrokenPipeError:
        raise  # click ends quietly.
    except (ConfigError, OSError, _core.ServerError) as error:
        console.log.error("%s", cause(error))
        sys.exit(2 if isinstance(error, ConfigError) else 1)


class Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        console.start_logging()
        with one_line_errors():
            return super().parse_args(ctx, [*arguments.normalize(args, flags.WITH_VALUES)])

    def invoke(self, ctx: click.Context) -> object:
        with one_line_errors():
            return super().invoke(ctx)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self.load_commands()
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: click.Context) -> list[str]:
        self.load_commands()
        return super().list_commands(ctx)

    def load_commands(self) -> None:
        # Not at the top: a server would pay for them with megabytes that it could cache in.
        from memglass.commands import COMMANDS

        for command in COMMANDS:
            self.add_command(command)


@click.group(
    cls=Program,
    params=[*flags.FLAGS],
    invoke_without_command=True,
    subcommand_metavar="[COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(_core.VERSION, "-V", "--version", message="memglass %(version)s")
@click.pass_context
def main(context: click.Context, /, **values: Any) -> None:  # noqa: ANN401
    """A memcached-compatible cache server that you can see into.

    Without a command, it serves. Settings come from --config, then MEMGLASS_* variables, then
    these flags. Defaults are in parentheses.
    """
    command = context.invoked_subcommand
    inheritance = Inheritance.receive()
    # A script that signals the server by name must not hit somebody's `memglass top`.
    is_trial = inheritance and inheritance.predecessor is None
    set_title("memglass-cli" if command else "memglass-trial" if is_trial else "memglass")
    given = context.obj = flags.given(values)
    if command is None:
        directory = Path(inheritance.directory) if inheritance else None
        serve(*flags.configure(given, directory), inheritance)
    elif given and command != "config":
        flag = next(iter(given)).opts[0]
        raise click.UsageError(f"{flag} is for the server; see `memglass {command} --help`")


@main.command(params=[*flags.FLAGS])
@click.pass_obj
def config(earlier: dict[flags.Flag, Any], /, **values: Any) -> None:  # noqa: ANN401
    """Print the settings in force, as TOML that --config can load."""
    given = dict(earlier)
    for flag, value in flags.given(values).items():
        given[flag] = given.get(flag, ()) + value if flag.multiple else value
    settings, *_ = flags.configure(given)
    click.echo(sources.as_toml(settings), nl=False)
