"""Writes the two files from which Compose runs a study, .env and deploy/study/study.toml. It only ever adds."""

import os
import re
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from pingless.errors import PinglessError
from pingless.files.atomic import replacing
from pingless.terms.settings import example_settings, read_settings

ENVIRONMENT = Path(".env")
SETTINGS = Path("deploy/study/study.toml")

_SETTINGS_IN_CONTAINER = "/study/study.toml"
_CONSENT_START = "\nconsent_text = '''\n"
_VARIABLE = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*[=:][ \t]*(?:"(.*?)"|'(.*?)'|(.*?)(?:[ \t]+#.*)?[ \t]*$)""", re.MULTILINE
)


@dataclass(frozen=True)
class Answers:
    """What the operator told `pingless configure`, from which the settings file is written."""

    name: str
    institution: str
    contact: str
    purpose: str
    retention_days: int
    backup_days: int
    is_open: bool


class Clone:
    def __init__(self, folder: Path) -> None:
        if not (folder / "docker-compose.yml").is_file():
            raise PinglessError(f"{folder.resolve()} has no docker-compose.yml: run this in a clone of Pingless")
        self._folder = folder
        path = folder / ENVIRONMENT
        self._text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
        # As in Compose, the last line that sets a variable wins.
        found = {name: "".join(spellings) for name, *spellings in _VARIABLE.findall(self._text)}
        self.variables = {name: value for name, value in found.items() if value}

    @property
    def has_settings(self) -> bool:
        named = self.variables.get("PINGLESS_SETTINGS", _SETTINGS_IN_CONTAINER)
        return named != _SETTINGS_IN_CONTAINER or os.path.lexists(self._folder / SETTINGS)

    def complete(self, answers: Answers | None, variables: Mapping[str, str]) -> list[Path]:
        """Writes what is missing, or nothing if something contradicts what is there. Returns the files written."""
        for name, value in variables.items():
            if self.variables.get(name, value) != value:
                raise PinglessError(f"{ENVIRONMENT} has another {name} already: to change it, edit that file")
        if answers and self.has_settings:
            raise PinglessError("this study has its settings already: to change them, edit their file")
        settings, written = self._folder / SETTINGS, []
        if answers:
            text = _settings(answers)
            settings.parent.mkdir(parents=True, exist_ok=True)
            with replacing(settings) as file:
                file.write(text.encode())
            # The server runs under a user id of its own.
            settings.chmod(0o644)
            settings.parent.chmod(0o755)
            written.append(SETTINGS)
        elif settings.exists():
            read_settings(settings)
        wanted = {**variables, "PINGLESS_SETTINGS": _SETTINGS_IN_CONTAINER}
        if lines := [f"{name}={value}\n" for name, value in wanted.items() if name not in self.variables]:
            with (self._folder / ENVIRONMENT).open("a", encoding="utf-8") as environment:
                # It may hold a licence key.
                os.fchmod(environment.fileno(), 0o600)
                environment.writelines(["\n"] * (self._text[-1:] not in ("", "\n")) + lines)
            written.append(ENVIRONMENT)
        return written


def _settings(answers: Answers) -> str:
    values: dict[str, str | int | list[str]] = {
        "name": answers.name,
        "institution": answers.institution,
        "contact": answers.contact,
        "retention_days": answers.retention_days,
        "backup_days": answers.backup_days,
    }
    if not answers.is_open:
        values["invitation_codes"] = [secrets.token_hex(10)]
    purpose = answers.purpose + "." * answers.purpose[-1].isalnum()
    opening = (
        f"{answers.name} is run by {answers.institution.removesuffix('.')}. {purpose}\n"
        f"For a question, or to have your records deleted, contact: {answers.contact}\n\n"
    )
    if "'''" in opening:
        raise PinglessError("a consent text cannot have three apostrophes in a row")
    return example_settings(**values).replace(_CONSENT_START, _CONSENT_START + opening)
