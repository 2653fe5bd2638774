"""`pingless-agent stats` beside what the study has published."""

import json

from volunteer import call, fetch, join

from labnet.geoip import write_asn_file
from labnet.namespaces import INTERNET


def test_stats_shows_others_on_the_same_isp_once_they_are_published(agent, serve, operator, data, topology, tmp_path):
    geoip = write_asn_file(tmp_path / "asn.mmdb", {topology.device.ipv4: "Lab Net"})
    others = [(isp, device, ms + device) for isp, ms in (("Lab Net", 30), ("Other Net", 90)) for device in range(7)]
    rows = "".join(f"2024-01-05T00:00:00Z,{isp}{device},tcp,curl,{isp},{ms}\n" for isp, device, ms in others)
    (tmp_path / "others.csv").write_text(f"time,device,kind,app,isp,rtt_ms\n{rows}")
    operator("import", tmp_path / "others.csv")

    def stats(*options):
        (row,) = json.loads(call(agent, "stats", "--format", "json", *options).stdout)
        return row

    with serve("--geoip", geoip, host=topology["plain"].spare.ipv4, namespace=INTERNET) as link:
        join(agent, link)
        fetch(agent, topology["near"])
        assert "on_isps" not in stats()
        operator("publish", "2024-01")
        row = stats()
        (on_isp,) = row["on_isps"]
        assert (on_isp["isp"], on_isp["median_ms"]) == ("Lab Net", row["median_ms"])
        assert (on_isp["others_median_ms"], on_isp["others_devices"], on_isp["others_month"]) == (33, 5, "2024-01")
        assert call(agent, "stats").stdout.splitlines()[-1].split()[-2:] == ["33", "5+"]
        assert "on_isps" not in stats("--offline")

    without_server = call(agent, "stats")
    assert "curl" in without_server.stdout and "not compared with others" in without_server.stderr
