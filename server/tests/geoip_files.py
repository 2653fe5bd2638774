"""Small look-up databases, laid out as MaxMind's and DB-IP's are."""

import gzip
from datetime import UTC, datetime
from unittest.mock import patch

from mmdb_writer import MMDBWriter
from netaddr import IPSet


def write_database(path, edition, records):
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True, database_type=edition, description="Synthetic test data")
    for network, record in records.items():
        writer.insert_network(IPSet([network]), record)
    writer.to_db_file(str(path))
    return path


def write_asn(path, networks, edition="GeoLite2-ASN"):
    """`networks` is like {"192.0.2.0/24": (64500, "Example Net")}."""
    fields = ("autonomous_system_number", "autonomous_system_organization")
    return write_database(path, edition, {net: dict(zip(fields, of, strict=False)) for net, of in networks.items()})


def write_country(path, networks, edition="GeoLite2-Country"):
    """`networks` is like {"192.0.2.0/24": "DE"}."""
    return write_database(path, edition, {net: {"country": {"iso_code": code}} for net, code in networks.items()})


def built_on(day):
    """Files written in this context say that they were built at that time."""
    return patch("mmdb_writer.time", **{"time.return_value": day.timestamp()})


def publish_as_db_ip(folder, networks, countries, day=None):
    """Lays a month's two files out as DB-IP's server has them."""
    day = day or datetime.now(UTC)
    (folder / "free").mkdir(parents=True, exist_ok=True)
    asn, country = (folder / f"free/dbip-{kind}-lite-{day:%Y-%m}.mmdb.gz" for kind in ("asn", "country"))
    with built_on(day):
        write_asn(asn, networks, "DBIP-ASN-Lite (compat=GeoLite2-ASN)")
        write_country(country, countries, "DBIP-Country-Lite")
    for path in (asn, country):
        path.write_bytes(gzip.compress(path.read_bytes()))
    return asn, country
