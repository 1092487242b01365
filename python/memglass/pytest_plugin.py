"""The `memglass_server` fixture. pytest imports this wherever memglass is installed."""

from collections.abc import Iterator

import pytest

from memglass.testing import RecordingServer


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "memglass(file=None, /, **settings): set up memglass_server")


@pytest.fixture
def memglass_server(request: pytest.FixtureRequest) -> Iterator[RecordingServer]:
    """An empty cache on a free port, with `address`, `advance(seconds)` and `events`.

    `@pytest.mark.memglass(file, **settings)` takes the arguments of `memglass.Server`.
    """
    file: tuple[str, ...] = ()
    settings = {}
    for marker in reversed(list(request.node.iter_markers("memglass"))):
        file = marker.args or file
        settings.update(marker.kwargs)
    with RecordingServer(*file, **settings) as server:
        yield server
