"""Tables that fit the terminal. Keys and names go in as `Shortened`, and are never markup."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text


@dataclass(frozen=True)
class Shortened:
    """A key or a name, which loses its middle if it does not fit. Keys often differ at the end."""

    text: str

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        return Measurement(1, cell_len(self.text))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Text(shorten(self.text, options.max_width), no_wrap=True)


def shorten(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    start = _start_of(text, width // 2)
    end = _start_of(text[::-1], width - 1 - cell_len(start))[::-1]
    return f"{start}…{end}"


def _start_of(text: str, width: int) -> str:
    return text[: bisect_right(list(accumulate(map(cell_len, text))), width)]


def table(*columns: Column, expand: bool = True) -> Table:
    return Table(*columns, box=None, expand=expand, pad_edge=False, header_style="bold underline")


def figures(heading: str) -> Column:
    return Column(heading, justify="right", no_wrap=True)


def printed(content: RenderableType) -> str:
    console = Console()
    with console.capture() as capture:
        console.print(content)
    return "\n".join(line.rstrip() for line in capture.get().splitlines())
