"""Whether the frameworks that tests run are installed."""

import subprocess

from support.process import program, unavailable


def require(what, *probe):
    if subprocess.run(probe, capture_output=True, check=False).returncode:
        unavailable(f"{what} is not installed")


def require_php(*extensions):
    for extension in extensions:
        require(f"PHP's {extension} extension", program("php"), "--ri", extension)


def require_laravel():
    require_php("memcached", "pdo_sqlite")
    require("Laravel", "php", "-r", "require 'Illuminate/autoload.php';")
