"""Reads a study's settings file."""

import difflib
import json
import re
import tomllib
from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Any

from pingless.errors import PinglessError
from pingless.files import reading
from pingless.record.names import parse_domain, quote
from pingless.terms.consent import INVITATION_CODE, Terms
from pingless.terms.facts import FACTS

__all__ = ["example_settings", "read_settings"]

_FILE_CHARACTERS = 2**20
_LINE_CHARACTERS = 255
# These two limits keep a study's description within the 1 MiB that an agent accepts.
_CONSENT_CHARACTERS = 50_000
_DOMAINS_CHARACTERS = 500_000
_RETENTION_DAYS = 36_500
_BACKUP_DAYS = 365


def read_settings(path: Path) -> Terms:
    """Reads the terms in a settings file. For a bad setting, the `PinglessError` names the key and the cause."""
    return reading.read(path, _parse)


def example_settings(**values: str | int | list[str]) -> str:
    """A commented settings file, with these keys set. Raises `PinglessError` for a value that no file may have."""
    text = Path(__file__).with_name("settings-example.toml").read_text(encoding="utf-8")
    try:
        for key, value in values.items():
            _read_setting(key, value)
            if key == "consent_text":
                raise ValueError("consent_text: edit it in the file")
            start, end = next(re.finditer(f"^(# )?{key} = .*$", text, re.MULTILINE)).span()
            # Without control characters, JSON spells these values as TOML does.
            text = f"{text[:start]}{key} = {json.dumps(value, ensure_ascii=False)}{text[end:]}"
        _parse(text)
    except ValueError as error:
        raise PinglessError(str(error)) from None
    return text


def _parse(text: str) -> Terms:
    if len(text) > _FILE_CHARACTERS:
        raise ValueError("it is larger than 1 MiB")
    fields = {
        "consent_label" if key == "consent_version" else key: _read_setting(key, value)
        for key, value in _table(text).items()
    }
    for key in ("name", "consent_text"):
        if not fields.get(key):
            raise ValueError(f"{key}: it is missing or empty (`pingless settings example` prints a whole file)")
    return Terms(**fields)


def _read_setting(key: str, value: object) -> Any:
    if key not in _READERS:
        close = difflib.get_close_matches(key[:80].lower(), _READERS, n=1, cutoff=0.5)
        hint = f"did you mean {close[0]}?" if close else f"the settings are {', '.join(_READERS)}, in no [table]"
        raise ValueError(f"{quote(key)} is not a setting: {hint}")
    try:
        return _READERS[key](value)
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None


def _table(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise ValueError("it is not valid TOML: its brackets nest too deeply") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rpartition("\n")[2]
        shown = f": {quote(line.strip())}" if line.strip() else ""
        raise ValueError(f"it is not valid TOML: {error}{shown}") from None


def _string(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("it must be text in quotes")
    return value.strip()


def _line(value: object) -> str:
    text = _string(value)
    if len(text) > _LINE_CHARACTERS or re.search(r"[\x00-\x1f\x7f-\x9f]", text):
        raise ValueError(f"it must be one line of at most {_LINE_CHARACTERS} characters")
    return text


def _consent_text(value: object) -> str:
    text = _string(value)
    if len(text) > _CONSENT_CHARACTERS:
        raise ValueError(f"it is longer than {_CONSENT_CHARACTERS:,} characters")
    if control := re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text):
        raise ValueError(f"it holds the control character {control[0]!r}")
    # An editor that trims lines must not make every volunteer consent again.
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _consent_label(value: object) -> str:
    text = str(value) if type(value) in (int, date) else _line(value)
    if len(text) > 64:
        raise ValueError("it is longer than 64 characters")
    return text


def _retention_days(value: object) -> int | None:
    return _days(value, 0, _RETENTION_DAYS, f"up to {_RETENTION_DAYS}, or 0 for no limit") or None


def _backup_days(value: object) -> int:
    return _days(value, 1, _BACKUP_DAYS, f"from 1 to {_BACKUP_DAYS}")


def _days(value: object, least: int, most: int, wanted: str) -> int:
    if isinstance(value, str) and re.fullmatch("[0-9]{1,9}", value):
        value = int(value)
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"it must be a whole number of days {wanted}")
    return value


def _end_date(value: object) -> date:
    if isinstance(value, str) and re.fullmatch("[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
        value = date.fromisoformat(value)
    if not isinstance(value, date) or isinstance(value, datetime) or not 2000 <= value.year < 3000:
        raise ValueError("it must be a day of this millennium without a time, written like 2030-06-30")
    return value


def _strings(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(entry, str) for entry in value):
        raise ValueError('it must be a list of texts in quotes, like ["one", "another"]')
    if not value:
        # An empty list could mean none or all, and the wrong guess would expose volunteers.
        raise ValueError("the list is empty: for no restriction, leave the setting out")
    return [entry.strip() for entry in value]


def _invitation_codes(value: object) -> tuple[str, ...]:
    codes = _strings(value)
    for code in codes:
        if not INVITATION_CODE.fullmatch(code):
            raise ValueError(f"{quote(code)} is not 1 to 64 letters, digits, dots, hyphens and underscores")
    return tuple(dict.fromkeys(codes))


def _domains(value: object) -> tuple[str, ...]:
    domains = sorted(set(map(parse_domain, _strings(value))))
    if sum(map(len, domains)) > _DOMAINS_CHARACTERS:
        raise ValueError(f"together they are longer than {_DOMAINS_CHARACTERS:,} characters")
    return tuple(domains)


def _facts(value: object) -> tuple[str, ...]:
    facts = _strings(value) if value != [] else []
    for fact in facts:
        if fact not in FACTS:
            raise ValueError(f"{quote(fact)} is not one of {', '.join(FACTS)}")
    return tuple(fact for fact in FACTS if fact in facts)


_READERS: dict[str, Callable[[object], Any]] = {
    "name": _line,
    "institution": _line,
    "contact": _line,
    "consent_text": _consent_text,
    "consent_version": _consent_label,
    "retention_days": _retention_days,
    "backup_days": _backup_days,
    "end_date": _end_date,
    "invitation_codes": _invitation_codes,
    "domains": _domains,
    "facts": _facts,
}
