"""The addresses of the results site's pages. Any name fits in one, and can be read back from it."""

from urllib.parse import quote_plus, unquote_plus, urlencode

from pingless.disclosure.publications import UNKNOWN_COUNTRY

ROOT = "/results"
# Added to a page's path, this gives its figures.
CSV = "/table.csv"


def segment(name: str) -> str:
    """Escapes with a tilde, since proxies and routers decode %2F, and browsers drop a segment that is only dots."""
    escaped = quote_plus(name).replace("~", "%7E")
    return (escaped if name.strip(".") else escaped.replace(".", "%2E")).replace("%", "~")


def name_in(text: str) -> str:
    """The name that a segment stands for. No name has a NUL, which PostgreSQL would refuse."""
    return unquote_plus(text.replace("~", "%")).replace("\0", "\ufffd")


def country(code: str | None) -> str:
    return f"{ROOT}/countries/{segment(code or UNKNOWN_COUNTRY)}"


def isp(code: str | None, name: str) -> str:
    return f"{ROOT}/isps/{segment(code or UNKNOWN_COUNTRY)}/{segment(name)}"


def app(name: str) -> str:
    return f"{ROOT}/apps/{segment(name)}"


def with_query(path: str, **values: object) -> str:
    query = urlencode({name: value for name, value in values.items() if value})
    return f"{path}?{query}" if query else path
