"""Rewrites the tables between the marker comments of the given page, from schema/fields.toml."""

import re
import sys
from collections.abc import Iterable
from pathlib import Path

from pingless.record.fields import EVERY_FIELD, PRIVACY_RULES, Field


def table(*rows: Iterable[str]) -> str:
    head, *body = (f"| {' | '.join(row)} |" for row in rows)
    return "\n".join([head, re.sub(r"[^|]+", "---", head), *body])


def meaning(field: Field) -> str:
    labels = ", ".join(f"`{label}`" for label in field.labels if field.type != "boolean")
    unit = f", in {field.unit}" if field.unit else ""
    return f"{field.meaning}{unit}{f'. Values: {labels}' if labels else ''}"


def fields(*, of_session: bool) -> str:
    chosen = [field for field in EVERY_FIELD if (field.holder == "session") == of_session]
    return table(("Field", "Class", "Meaning"), *((f"`{each.name}`", each.privacy, meaning(each)) for each in chosen))


TABLES = {
    "classes": table(("Class", "Rule"), *PRIVACY_RULES.items()),
    "attempt": fields(of_session=False),
    "session": fields(of_session=True),
}

page = Path(sys.argv[1])
generated = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
text = generated.sub(lambda found: f"{found[1]}\n{TABLES[found[2]]}\n\n{found[3]}", page.read_text("utf-8"))
page.write_text(text, "utf-8")
