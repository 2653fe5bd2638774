"""The server's log: one structured line for each event, on standard error, with no address in it."""

import logging
import re
import sys
import time
import traceback
from pathlib import Path

import structlog
from structlog.typing import EventDict, Processor, WrappedLogger

_IPV4 = re.compile(r"(?<![0-9])[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?![0-9])")
_MAYBE_IPV6 = re.compile(r"[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*")
_REPEAT_AFTER_S = 60
_REMEMBERED = 256


def configure(log_format: str) -> None:
    """Sends every library's log through the same filter and format, `text` or `json`."""
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    render: Processor = structlog.processors.JSONRenderer()
    if log_format == "text":
        render = structlog.processors.LogfmtRenderer(key_order=["time", "level", "event"])
    handler = logging.StreamHandler()
    handler.addFilter(_Repeats())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processors=[
                structlog.stdlib.add_log_level,
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                _redacted,
                structlog.processors.TimeStamper("%Y-%m-%dT%H:%M:%SZ", key="time"),
                render,
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("pingless").setLevel(logging.INFO)
    # The server reports an outage itself, and a stranger's malformed request is no news.
    for name in ("psycopg", "uvicorn"):
        logging.getLogger(name).setLevel(logging.ERROR)


def _redacted(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
    """Removes addresses, which libraries log, and exceptions' messages, which may quote a record."""
    if raised := event.pop("exc_info", None):
        error = raised[1] if isinstance(raised, tuple) else sys.exception() if raised is True else raised
        frames = traceback.extract_tb(getattr(error, "__traceback__", None))
        event["exception"] = type(error).__name__
        event["at"] = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
    return {
        key: value if isinstance(value, int | float | None) else _without_addresses(str(value))
        for key, value in event.items()
    }


def _without_addresses(text: str) -> str:
    def hidden(match: re.Match[str]) -> str:
        # Only a match with `::` or seven colons is an address. A time of day has neither.
        return "[address]" if "::" in match[0] or match[0].count(":") >= 7 else match[0]

    return _MAYBE_IPV6.sub(hidden, _IPV4.sub("[address]", text))


class _Repeats(logging.Filter):
    """Passes the same warning once a minute, so that neither an outage nor a stranger fills the disk."""

    def __init__(self) -> None:
        super().__init__()
        self._passed_at: dict[int, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno < logging.WARNING:
            return True
        key, now = hash(str(record.msg)), time.monotonic()
        if key in self._passed_at and now - self._passed_at[key] < _REPEAT_AFTER_S:
            return False
        if len(self._passed_at) >= _REMEMBERED:
            self._passed_at.clear()
        self._passed_at[key] = now
        return True
