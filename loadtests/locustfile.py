"""Load tests for memglass, or any memcached-protocol server. See README.md beside this file.

locust -f loadtests/locustfile.py -H 127.0.0.1:11211 --headless -u 20 -r 20 -t 30s LookAside
"""

from flash_sale import FlashSale
from hot_keys import HotKeys
from json_values import JsonValues
from logins import Logins
from look_aside import LookAside
from memory_pressure import MemoryPressure
from page_flood import PageFlood
from stale_reads import StaleReads

__all__ = [
    "FlashSale",
    "HotKeys",
    "JsonValues",
    "Logins",
    "LookAside",
    "MemoryPressure",
    "PageFlood",
    "StaleReads",
]
