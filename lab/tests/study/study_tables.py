"""What the server's database holds."""

import hashlib


def devices_with(query, code):
    digest = hashlib.sha256(code.replace("-", "").encode()).digest()
    return [row["device_id"] for row in query("SELECT * FROM enrolments WHERE withdrawal_code_hash = %s", digest)]


def stored(query, code, kind="tcp"):
    (device,) = devices_with(query, code)
    return query("SELECT * FROM measurements WHERE device_id = %s AND kind = %s ORDER BY time", device, kind)


def tables_that_know(query, device):
    tables = query(
        "SELECT * FROM information_schema.columns WHERE table_schema = 'public' AND column_name = 'device_id'"
    )
    names = {table["table_name"] for table in tables}
    return {name for name in names if query(f"SELECT 1 FROM {name} WHERE device_id = %s", device)}


def every_row(query):
    """As text, in which bytes are hexadecimal."""
    tables = query("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return "\n".join(
        row["text"] for table in tables for row in query(f"SELECT t::text AS text FROM {table['tablename']} t")
    )
