"""Synthetic look-up data, from which a study's server names the lab's networks."""

from collections.abc import Mapping
from pathlib import Path

from mmdb_writer import MMDBWriter
from netaddr import IPSet


def write_asn_file(file: Path, names: Mapping[str, str]) -> Path:
    """Takes each address with the name of its network, and returns `file` for `--geoip`."""
    writer = MMDBWriter(ip_version=6, ipv4_compatible=True, database_type="GeoLite2-ASN")
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names.values()), 64500)}
    for address, name in names.items():
        facts = {"autonomous_system_number": numbers[name], "autonomous_system_organization": name}
        writer.insert_network(IPSet([address]), facts)
    writer.to_db_file(str(file))
    return file
