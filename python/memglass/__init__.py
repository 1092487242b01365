"""A memcached-compatible cache server that you can see into."""

from memglass._core import VERSION, ServerError
from memglass.errors import ConfigError
from memglass.events import PreviousItem, StoreEvent
from memglass.server import Server

__all__ = ["ConfigError", "PreviousItem", "Server", "ServerError", "StoreEvent"]
__version__ = VERSION
