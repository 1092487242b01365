"""The log on standard error."""

import logging

log = logging.getLogger("memglass")


class OneLine(logging.Formatter):
    """Escapes control characters, so that no path or name can forge a line or drive a terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in record.message)
        return f"{record.name}: {level}{text}"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(OneLine())
    # On the root logger, so that plugins are heard too.
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    # The core applies the verbosity, which a client can change.
    log.setLevel(logging.DEBUG)
