"""Parses tracker lists: the JSON of Disconnect, DuckDuckGo and Exodus, hosts files, domains and Adblock rules.

These lists are written for other programs, so an entry that names no whole domain is skipped and counted. A file that
is no such list raises `ValueError`.
"""

import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pingless.record.names import DOMAIN_CHARACTERS, covering_domain, parse_domain, parse_name, quote

_T = TypeVar("_T")

_JSON_START = re.compile(r'\s*(\{|\[\s*["{\[\]])')
_ADBLOCK_HEADER = re.compile(r"\s*\[Adblock", re.IGNORECASE)
# These options leave a rule about the whole domain. Any other narrows it to some pages or requests, or undoes it.
_OPTION = "(?:third-party|3p|important|all)"
_ADBLOCK_RULE = re.compile(rf"\|\|([^^]+)\^\|?(?:\${_OPTION}(?:,{_OPTION})*)?")
# Without the space before it, # begins an Adblock rule that hides part of a page.
_COMMENT = re.compile(r"^[!#].*|\s#.*")
_ADDRESS = re.compile(r"[0-9.]+|[0-9a-fA-F]*:[0-9a-fA-F:.]*(%\w+)?")
_OWN_HOST = re.compile(r"localhost(\.localdomain)?|local|broadcasthost|ip6-\w+|0\.0\.0\.0")
_ESCAPE = re.compile(r"\\(?=[._-])")
# Disconnect's categories for how a domain tracks, and not why. The database's `category_of` ranks them last.
_TECHNIQUES = ("Fingerprinting", "Email")


@dataclass
class TrackerList:
    # Pairs of a domain and a category.
    entries: set[tuple[str, str]] = field(default_factory=set)
    skipped: int = 0
    first_skipped: str | None = None

    def add(self, domain: str, category: str) -> None:
        try:
            self.entries.add((parse_domain(domain), category))
        except ValueError:
            self.skip(domain)

    def skip(self, entry: str) -> None:
        self.skipped += 1
        self.first_skipped = self.first_skipped or quote(entry)


def parse_trackers(text: str, category: str | None) -> TrackerList:
    """Parses a list in any of the formats. `category`, if given, replaces the file's own categories."""
    if not text.strip():
        raise ValueError("it is empty")
    found = TrackerList()
    if _JSON_START.match(text):
        _add_json(found, text, category)
    elif category:
        _add_lines(found, text, category)
    else:
        raise ValueError("it is not a list in JSON, so name its domains' category with --category")
    if not found.entries:
        raise ValueError(
            "it lists no domain" + (f"; its first entry is {found.first_skipped}" if found.skipped else "")
        )
    return found


def _add_lines(found: TrackerList, text: str, category: str) -> None:
    # In an Adblock list, a bare word is a part of a URL and not a domain.
    is_adblock = _ADBLOCK_HEADER.match(text)
    for line in io.StringIO(text):
        entry = _COMMENT.sub("", line.strip()).strip()
        if not entry or _ADBLOCK_HEADER.match(entry):
            continue
        first, *hosts = entry.split()
        if rule := _ADBLOCK_RULE.fullmatch(entry):
            found.add(rule[1], category)
        elif is_adblock:
            found.skip(entry)
        elif hosts and _ADDRESS.fullmatch(first):
            for host in hosts:
                if not _OWN_HOST.fullmatch(host):
                    found.add(host, category)
        else:
            found.add(entry, category)


def _add_json(found: TrackerList, text: str, category: str | None) -> None:
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not JSON: {error.msg}") from error
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    if isinstance(document, dict) and "categories" in document:
        entries = _with_purposes(list(_disconnect_entries(document["categories"])))
    elif isinstance(document, dict) and _is_duckduckgos(document.get("trackers")):
        entries = _duckduckgo_entries(document["trackers"], document.get("cnames") or {})
    elif isinstance(document, dict) and "trackers" in document:
        entries = _exodus_entries(document["trackers"])
    else:
        raise ValueError("its JSON has neither Disconnect's `categories` nor DuckDuckGo's or Exodus's `trackers`")
    for domain, own_category in entries:
        found.add(domain, category or parse_name(own_category))


def _disconnect_entries(categories: object) -> Iterator[tuple[str, str]]:
    for category, companies in _expect(dict, categories).items():
        for company in _expect(list, companies):
            for sites in _expect(dict, company).values():
                # Beside its sites, a company can have remarks such as "performance": "true".
                for domains in _expect(dict, sites).values():
                    if isinstance(domains, list):
                        yield from ((_expect(str, domain), category) for domain in domains)


def _with_purposes(entries: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    """Yields the entries, adding to a host that is listed only for a technique its parent domain's purposes."""
    purposes = defaultdict(list)
    for domain, category in entries:
        if not category.startswith(_TECHNIQUES):
            purposes[domain].append(category)
    for domain, category in entries:
        yield domain, category
        above = covering_domain(domain, purposes)
        # Anyone can have a host under a CDN's domain.
        if above and above != domain and "/" not in domain:
            yield from ((domain, purpose) for purpose in purposes[above] if purpose != "Content")


def _is_duckduckgos(trackers: object) -> bool:
    """Tells DuckDuckGo's list, whose trackers are keyed by domain, from Exodus's, which are keyed by number."""
    return isinstance(trackers, dict) and not any(
        key.isdigit() or (isinstance(each, dict) and "network_signature" in each) for key, each in trackers.items()
    )


def _duckduckgo_entries(trackers: dict[str, Any], cnames: object) -> Iterator[tuple[str, str]]:
    category_of = {domain: _category(tracker) for domain, tracker in trackers.items()}
    yield from category_of.items()
    # These are sites' own names for a tracker's servers.
    for alias, target in _expect(dict, cnames).items():
        if above := covering_domain(_expect(str, target)[-DOMAIN_CHARACTERS:], category_of):
            yield alias, category_of[above]


def _category(tracker: object) -> str:
    categories = _expect(list, _expect(dict, tracker).get("categories") or ["Tracker"])
    return min(_expect(str, category) for category in categories)


def _exodus_entries(trackers: Any) -> Iterator[tuple[str, str]]:
    for tracker in trackers.values() if isinstance(trackers, dict) else _expect(list, trackers):
        signature = _expect(str, _expect(dict, tracker).get("network_signature") or "")
        # A signature is a regular expression. Splitting it inside a group would give parts of names.
        for choice in [signature] if "(" in signature else signature.split("|"):
            if domain := _ESCAPE.sub("", choice.strip().removeprefix("^").removeprefix(".*").removesuffix("$")):
                # With a final dot it is the beginning of many names, not one domain.
                yield domain + "*" if domain.endswith(".") else domain, _category(tracker)


def _expect(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        expected = {"dict": "an object", "list": "an array", "str": "a string"}[kind.__name__]
        raise ValueError(f"its JSON has {quote(value)} in place of {expected}")
    return value
