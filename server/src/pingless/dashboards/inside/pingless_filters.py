"""Carries the filters from an address to a dashboard, and from a chart's request into its SQL.

This runs in Superset's own Python.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote

import prison
from flask import Blueprint, redirect, request
from superset.exceptions import QueryObjectValidationError
from superset.jinja_context import BaseTemplateProcessor

_NAMES = ("period", "country", "network", "radio", "isp", "app", "domain", "invitation", "search")
_CHOSEN = re.compile(rf"\bchosen\('({'|'.join(_NAMES)})'\)", re.IGNORECASE)
_UNSET = {"period": "All time", "country": "All", "network": "All", "radio": "All"}


def _open(page: str) -> Any:
    """Leads from /pingless/isp?isp=NAME&country=IN to that dashboard, with those filters set."""
    states = {}
    for name in filter(request.args.get, _NAMES):
        key, values = f"NATIVE_FILTER-{name}", request.args.getlist(name)
        filters = [{"col": name, "op": "IN", "val": values}]
        states[key] = {"id": key, "extraFormData": {"filters": filters}, "filterState": {"value": values}}
    filters_given = f"?native_filters={quote(prison.dumps(states))}" if states else ""
    return redirect(f"/superset/dashboard/pingless-{quote(page)}/{filters_given}")


addresses = Blueprint("pingless", __name__)
addresses.add_url_rule("/pingless/<page>", view_func=_open)


class ChosenFilters(BaseTemplateProcessor):  # type: ignore[misc]
    """Puts the value of each filter that is set in place of `chosen('its name')`. Any other SQL stays as it is."""

    def process_template(self, sql: str, **_: Any) -> str:
        def replaced(call: re.Match[str]) -> str:
            name = call[1].lower()
            # Superset would otherwise apply the filter again, to the finished rows.
            for handled in (self._removed_filters, self._applied_filters):
                if handled is not None and name not in handled:
                    handled.append(name)
            value = _one_value(name, self._context.get("filter") or ())
            return call[0] if value is None else "CAST('{}' AS text)".format(value.replace("'", "''"))

        return _CHOSEN.sub(replaced, sql)


def _one_value(name: str, filters: Iterable[Mapping[str, Any]]) -> str | None:
    """Refuses whatever selects more than one value, since no rollup has the medians of several together."""
    values: set[str] = set()
    for each in filters:
        if each.get("col") == name:
            given = each.get("val")
            if str(each.get("op")).upper() not in ("IN", "=="):
                raise QueryObjectValidationError(f"The filter on {name} can only be one value, or be left unset.")
            values.update(map(str, given if isinstance(given, list) else [] if given is None else [given]))
    if len(values) > 1:
        raise QueryObjectValidationError(f"Choose one {name}, or none: the medians of several cannot be merged.")
    return next(iter(values - {_UNSET.get(name)}), None)
