"""The `memglass_server` fixture. pytest imports this wherever memglass is installed."""

from collections.abc import Iterator

import pytest

from memglass.testing import RecordingServer


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "memglass(**settings): settings for memglass_server")


@pytest.fixture
def memglass_server(request: pytest.FixtureRequest) -> Iterator[RecordingServer]:
    """An empty cache on a free port, with `address`, `advance(seconds)` and `events`.

    `@pytest.mark.memglass(**settings)` takes the settings of `memglass.Server`.
    """
    settings = {}
    for marker in reversed(list(request.node.iter_markers("memglass"))):
        settings.update(marker.kwargs)
    with RecordingServer(**settings) as server:
        yield server
