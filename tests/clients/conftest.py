import importlib

import pytest

from support.process import unavailable


@pytest.fixture
def package():
    """`package(name)` imports a client library, or skips the test if it is missing."""

    def load(name):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError:
            return unavailable(f"{name} is not installed")

    return load


@pytest.fixture
def location(server):
    return server.location
