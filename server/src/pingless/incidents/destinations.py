"""The places that notifications go to, through Apprise. Their URLs hold secrets, which must reach no output."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat

from pingless.errors import PinglessError
from pingless.incidents.messages import Message

_TIMEOUT_S = 60


class Destination:
    def __init__(self, number: int, url: str, service: NotifyBase | None, key: str) -> None:
        self._url, self._service = url, service
        self.name = f"destination {number}" + (f" ({service.service_name})" if service else "")
        # What the database knows it by.
        self.key = key

    def check(self) -> None:
        if not self._service:
            raise PinglessError("Apprise does not understand its URL")

    def send(self, message: Message) -> None:
        self.check()
        result = Apprise(self._service).notify(
            message.body, message.title, message.tone, NotifyFormat.TEXT, timeout=_TIMEOUT_S
        )
        if not result:
            said = " ".join(dict.fromkeys(entry.message for entry in result.logs()))
            raise PinglessError(self._without_secrets(said).removesuffix(".") or "it did not answer")

    def _without_secrets(self, text: str) -> str:
        """Any part of a URL may be a secret, and a service's complaint may quote it."""
        address = self._url.partition("://")[2]
        parts = re.split(r"[/:@?&=,]", address)
        words = {*parts, *map(unquote, parts), *re.findall(r"\w{4,}", unquote(address))} - {""}
        hidden = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        return " ".join(re.sub(rf"(?<!\w)(?:{hidden})(?!\w)", "…", text).split())[:300]


def destinations(urls: Sequence[str]) -> Iterator[Destination]:
    # Without an image, a message makes its reader's client fetch nothing.
    asset = AppriseAsset(app_id="Pingless", app_desc="Pingless", app_url="", image_url_mask="", image_url_logo="")
    alike: Counter[str] = Counter()
    for number, url in enumerate(urls, 1):
        service, masked = None, ""
        # A plug-in may raise anything, and quote the URL.
        with suppress(Exception):
            service = Apprise.instantiate(url, asset)
            masked = Apprise(service).urls(privacy=True)[0].partition("?")[0]
        alike[masked] += 1
        # From the masked URL, so that nobody can try passwords against it.
        yield Destination(number, url, service, hashlib.sha256(f"{masked} {alike[masked]}".encode()).hexdigest()[:12])
