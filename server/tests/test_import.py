"""`import` of the flat table, as programs write it and as people save it."""

import csv
import gzip
import io
import random
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from commands import fail, succeed, summary
from geoip_files import write_asn

from pingless.analysis import Study
from pingless.errors import PinglessError
from pingless.exchange import Layout, csv_files, export_file, import_file
from pingless.exchange.bad_rows import Skipped
from pingless.exchange.checking import checked_rows
from pingless.exchange.csv_files import CsvFile
from pingless.files.spreadsheets import from_cell, to_cell
from pingless.geoip import Lookup
from pingless.simulation import Scenario, simulate

CLEAN = """\
time,device,kind,app,domain,ip,port,hosting,network,radio,isp,country,outcome,rtt_ms
2016-05-16T01:02:03Z,d1,tcp,org.chat,e1.chat.example,192.0.2.1,443,"Soft, Layer",cellular,4g,Télécom Sud,NA,ok,261.5
2016-05-03T13:02:00Z,d2,dns,org.chat,e1.chat.example,2001:db8::1,53,,wifi,,Null,IN,,1234.25
2016-06-01T23:59:00Z,d2,tcp,org.x,x.example,192.0.2.9,80,Cloud,wifi,,Null,IN,timeout,
2016-06-01T23:59:00Z,d2,tcp,org.x,x.example,192.0.2.9,80,Cloud,wifi,,Null,IN,timeout,
"""
HEADER = "time,device,kind,rtt_ms\n"
ROW = "2016-05-16T01:02:03Z,d1,tcp,12\n"


@pytest.fixture
def read(tmp_path):
    def rows(text, skipped=None, **layout):
        path = tmp_path / "table.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        batches = checked_rows(CsvFile(path, Layout(**layout)), Layout(**layout), skipped)
        return [
            dict(zip(batch, row, strict=True))
            for batch in batches
            for row in zip(*(c.to_pylist() for c in batch.values()), strict=True)
        ]

    return rows


def stored(db, columns):
    query = f"SELECT {columns} FROM measurements JOIN devices ON id = device_id ORDER BY time"
    return [tuple(row.values()) for row in db.execute(query)]


def table(times=("2016-05-16",), rtts=("1",)):
    count = max(len(times), len(rtts))
    rows = zip(times * (count // len(times)), rtts * (count // len(rtts)), strict=True)
    return HEADER + "".join(f'"{time}",d,tcp,"{rtt}"\n' for time, rtt in rows)


def test_the_command_loads_a_file_once_and_summary_reads_it(db, url, tmp_path):
    path = tmp_path / "study.csv.gz"
    path.write_bytes(gzip.compress(CLEAN.encode()))
    asn = write_asn(tmp_path / "asn.mmdb", {"2001:db8::/32": (64500, "Found"), "192.0.2.0/24": (64501, "Other")})
    first, second = succeed("import", path, path, "--geoip", asn, "--database-url", url).stdout.splitlines()
    assert first == f"{path}: imported 4 measurements of 2 devices."
    assert second == f"{path}: already imported, so nothing was added."
    assert stored(db, "name, source, hosting, hosting_asn, ip_version, isp, country, outcome, resolver, rtt_ms")[
        :3
    ] == [
        ("d2", "import", "Found", 64500, 6, "Null", "IN", "ok", None, 1234.25),
        ("d1", "import", "Soft, Layer", None, 4, "Télécom Sud", "NA", "ok", None, 261.5),
        ("d2", "import", "Cloud", None, 4, "Null", "IN", "timeout", None, None),
    ]
    by_app = {row["app"]: (row["attempts"], row["median_ms"]) for row in summary("--by", "app", "--database-url", url)}
    assert by_app == {"org.chat": (1, 261.5), "org.x": (2, None)}


def test_another_studys_columns_are_mapped_and_one_file_can_hold_two_kinds(db, url, tmp_path):
    path = tmp_path / "theirs.txt"
    path.write_text("Stamp\tPhone\tTCP (ms)\tDNS (ms)\tflags\n03/05/2016 08:00\t7\t20\t5\tS\n")
    command = ("import", path, "--database-url", url, "--column", "time=stamp", "--column", "device=Phone")
    assert "has no column kind, rtt_ms among Stamp, Phone" in fail(*command)
    command += ("--column", "flags=", "--date-order", "dmy", "--timezone", "Asia/Singapore")
    succeed(*command, "--column", "rtt_ms=TCP (ms)", "--set", "kind=tcp")
    succeed(*command, "--column", "rtt_ms=dns_ms", "--set", "kind=DNS")
    moment = datetime(2016, 5, 3, tzinfo=UTC)
    assert sorted(stored(db, "kind, time, name, rtt_ms")) == [("dns", moment, "7", 5), ("tcp", moment, "7", 20)]


def test_the_same_rows_in_another_order_and_spelling_add_nothing_but_other_rows_do(load, db):
    assert load(CLEAN)[:4] == (4, 2, 0, False)
    header, *rows = CLEAN.splitlines()
    assert load("\r\n".join([header.upper(), *reversed(rows)]).replace("261.5", "261.50")).is_repeat
    for change in (("261.5", "261.6"), ("e1.chat", "e2.chat"), (":03Z", ":04Z"), ("d1", "d3")):
        assert not load(CLEAN.replace(*change)).is_repeat
    assert len(stored(db, "time")) == 4 + 1 + 2 + 1 + 1


def test_names_that_differ_only_in_case_are_pointed_out(db, url, tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN.replace("org.x", "ORG.X", 1))
    assert 'app "ORG.X" and "org.x"' in succeed("import", tmp_path / "t.csv", "--database-url", url).stderr


def test_a_mark_for_unknown_is_a_name_with_a_note_unless_it_is_declared(load, db):
    text = "time,device,kind,isp,country,rtt_ms\n2016-05-16,d,tcp,NA,NA,NA\n"
    assert "--missing NA" in load(text).notes[0]
    assert load(text.replace("-16", "-17"), layout=Layout(missing="NA")).notes == ()
    load(text.replace("-16", "-18").replace("NA", "-1"), layout=Layout(missing="-1"))
    assert stored(db, "isp, country, rtt_ms") == [("NA", "NA", None), (None, None, None), (None, None, None)]


def test_a_timeout_that_has_a_time_is_pointed_out(load):
    assert "given for 2 of the timed-out" in load(CLEAN.replace("timeout,", "timeout,3000")).notes[-1]


def test_a_files_first_bytes_tell_what_its_name_does_not(database, tmp_path):
    def loaded(name, content):
        (tmp_path / name).write_bytes(content)
        return import_file(database, tmp_path / name)

    ping = b'{"type": "ping", "prb_id": 1, "timestamp": 1463360523, "result": [{"rtt": 4}]}'
    assert loaded("dump.gz", gzip.compress(ping)).measurements == 1
    assert loaded("results.txt", b"[\n  " + ping + b"]").is_repeat
    assert loaded("sheet.txt", (HEADER + ROW.replace("12\n", "12.3")).replace(",", "\t").encode("utf-16")).devices == 1
    row = {"time": ["2016-05-16T01:02:03Z"], "device": ["d1"], "kind": ["tcp"], "rtt_ms": pa.array([12.3], "float32")}
    pq.write_table(pa.table(row), parquet := io.BytesIO())
    assert loaded("part-0", parquet.getvalue()).is_repeat
    for content, cause in [(gzip.compress(ping), "end its name in .gz"), (b"PK\x03\x04\xff", "ZIP archive")]:
        with pytest.raises(PinglessError, match=cause):
            loaded("table.csv", content)


def test_addresses_as_sockets_report_them(load, db):
    load("time,device,kind,rtt_ms,ip\n2016-05-16,d,tcp,1,::ffff:192.0.2.1\n2016-05-17,d,dns,1,fe80::1%eth0\n")
    assert stored(db, "host(ip), ip_version") == [("192.0.2.1", 4), ("fe80::1", 6)]


def test_a_bad_row_far_into_a_file_leaves_nothing(load, db, monkeypatch):
    monkeypatch.setattr(csv_files, "_BLOCK_BYTES", 4096)
    good = "A title\n\n" + HEADER + '2016-05-16,"two\nlines",tcp,1\n\n' + ROW * 2000
    with pytest.raises(PinglessError, match=r'table.csv: line 2007: kind "udp" is not one of tcp.*Nothing of it'):
        load(good + ROW.replace("tcp", "udp") + ROW)
    assert db.execute("SELECT FROM measurements UNION ALL SELECT FROM devices").rowcount == 0
    assert load(good + "   \n" + ROW).measurements == 2002


def test_parquet_of_any_types_gives_what_csv_gives(database, load, tmp_path):
    load("time,device,kind,port,rtt_ms\n2016-05-16T01:02:03Z,7,tcp,443,12\n2016-05-17T00:00:00Z,8,dns,,\n")
    seconds = [1463360523, 1463443200]
    naive = pa.array(seconds, pa.timestamp("s"))
    times = [
        naive,
        naive.cast(pa.timestamp("ns", "Asia/Tokyo")),
        seconds,
        [s * 1e3 for s in seconds],
        naive.cast("string"),
    ]
    for time in times:
        columns = {
            "Time": time,
            "device": [7, 8],
            "kind": pa.array(["TCP", "dns"]).dictionary_encode(),
            "port": [443.0, float("nan")],
            "rtt_ms": pa.array([12, float("nan")], pa.float32()),
            "app": pa.nulls(2),
            "notes": [[1], [2]],
        }
        pq.write_table(pa.table(columns), tmp_path / "t.parquet")
        assert import_file(database, tmp_path / "t.parquet").is_repeat
    pq.write_table(pa.table(columns | {"rtt_ms": [1, -1]}), tmp_path / "t.parquet")
    with pytest.raises(PinglessError, match='row 2: rtt_ms "-1" is negative'):
        import_file(database, tmp_path / "t.parquet")
    with pytest.raises(PinglessError, match="Parquet"):
        load(CLEAN, "misnamed.parquet", lookup=Lookup([]))


def test_a_table_saved_in_any_mix_of_ways_reads_like_the_clean_one(read):
    expected = read(CLEAN)
    header, *rows = csv.reader(io.StringIO(CLEAN))
    formats = [
        "%Y-%m-%d %H:%M:%S",
        "%d.%m.%Y %H:%M:%S",
        "%d/%m/%y %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%Y/%m/%d %H:%M:%S UTC",
    ]
    formats += ["%a, %d %b %Y %H:%M:%S +0000", "%B %d, %Y at %I:%M:%S%p", "%d-%b-%y %H:%M:%S"]
    for seed in range(150):
        chance = random.Random(seed)
        pick = chance.choice
        time_format, mark, unit = pick(formats), pick(".,"), pick(["", " ms"])
        group = pick(["", "\xa0", "." if mark == "," else ","])
        saved = [[pick([str, str.upper, str.title])(name) for name in header]]
        for row in rows:
            cells = [datetime.fromisoformat(row[0]).strftime(time_format), *row[1:]]
            cells[2], cells[8] = cells[2].upper(), cells[8].replace("wifi", pick(["Wi-Fi", "WLAN"]))
            if row[-1]:
                cells[-1] = f"{float(row[-1]):_}".replace(".", mark).replace("_", group) + unit
            cells[-1] = cells[-1] or pick(["", "N/A", "NaN"])
            saved += [cells, *pick([[], [[]], [[""] * len(row)], [["  "]], [saved[0]]])]
        order = chance.sample(range(len(header)), len(header))
        extra = pick([[], [""], ["note"]])
        saved = [[row[i] for i in order] + extra if len(row) > 1 else row for row in saved]
        text = io.StringIO()
        ending, quoting = pick(["\n", "\r\n", "\r"]), pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(text, delimiter=pick(",;\t|"), lineterminator=ending, quoting=quoting)
        writer.writerows([*pick([[], [["Latency, by time; 2016"], []], [["device", "all"], ["time", "May"]]]), *saved])
        assert read(pick(["", "\ufeff"]) + text.getvalue()) == expected, seed


def test_a_space_after_each_separator_changes_nothing(read):
    spaced = CLEAN.replace(",", ", ").replace("Soft,  ", "Soft, ").replace("Cloud", '"Cloud"')
    assert read(spaced) == read(CLEAN)
    assert read(HEADER + '2016-05-16, "d", tcp, 1\n')[0]["device"] == "d"


@pytest.mark.parametrize(
    "cell",
    [
        "2016-05-16T09:02:03+08:00",
        "2016-05-15 20:32:03 -0430",
        "20160516T090203+0800",
        "1463360523",
        "1463360523000",
        "1463360523.0",
        "42506.04309028",
    ],
)
def test_times_with_offsets_and_counted_times(read, cell):
    moment = datetime(2016, 5, 16, 1, 2, 3, tzinfo=UTC)
    assert read(table([cell]))[0]["time"] == moment
    assert [row["time"] for row in read(table([cell, "2016-05-16 01:02:04"]))] == [
        moment,
        moment + timedelta(seconds=1),
    ]


def test_what_can_be_read_in_two_ways_is_settled_by_the_file_or_the_user_and_never_guessed(read):
    assert read(table(["03/05/2016", "03/25/2016"]))[0]["time"].month == 3
    assert read(table(["03/05/2016"]), date_order="dmy")[0]["time"].month == 5
    assert read(table(rtts=["1,234", "2,5"]))[0]["rtt_ms"] == 1.234
    assert read(table(rtts=["1.234", "2,5"]))[0]["rtt_ms"] == read(table(rtts=["1,234", "2.5"]))[0]["rtt_ms"] == 1234
    assert read(table(rtts=["1,234"]), decimal=",")[0]["rtt_ms"] == 1.234
    with pytest.raises(ValueError, match="clocks changed"):
        read(table(["2016-10-30 02:30"]), timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (table(["03/05/2016"]), "line 2: time .* --date-order"),
        (table(["25/03/2016", "03/25/2016"]), "line 3: time .* not a date in the order dmy"),
        (table(["2016-05-16 01:02 IST"]), "line 2: time .* not a time"),
        (table(["1.46E+09"]), "line 2: time .* not a time"),
        (table(["1970-01-01"]), "line 2: time .* between the years"),
        (table(["2016-05-16", ""]), "line 3: time"),
        (table(rtts=["1,234"]), "line 2: rtt_ms .* --decimal"),
        (table(rtts=["1.5", "1,5"]), "line 3: rtt_ms .* decimal mark"),
        (table(rtts=["1", "inf"]), "line 3: rtt_ms"),
        (table(rtts=["1", "2 s"]), "line 3: rtt_ms .* not a number"),
        (HEADER + ROW + "2016-05-16,,tcp,1\n", "line 3: device .* every row"),
        (HEADER + "2016-05-16,d\0,tcp,1\n", "line 2: device .* NUL"),
        (HEADER + f"2016-05-16,{'d' * 1001},tcp,1\n", "line 2: device .* longer than"),
        (HEADER + ROW + "2016-05-16,d,tcp", "line 3 has 3 cells where the header has 4"),
        (HEADER + ROW + "2016-05-16,d,tcp,12,5\n", "line 3 has 5 cells"),
        ('time,device,kind,rtt_ms,note\n2016-05-16,d,tcp,1,"open\n2016-05-16,d,tcp,1,\n', "line 2 has a quote"),
        ("time,device,kind,rtt_ms,RTT (ms)\n", "two columns named rtt_ms"),
        ("\n\n", "empty"),
        (CLEAN.encode("cp1252"), "not UTF-8 text"),
        (table(rtts=["1\n2"]), r'line 2: rtt_ms "1\\n2" is not a number'),
        ("x" * 2**21, "line of more than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_fault_is_named_with_its_line(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le"])
def test_another_encoding_is_read_when_named(read, encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding) == read(CLEAN)


def test_a_damaged_table_is_read_or_refused_and_never_crashes(read):
    chance = random.Random(3)
    refused = 0
    for _ in range(400):
        data = bytearray(CLEAN.encode())
        for _ in range(chance.randint(1, 4)):
            place = chance.randrange(len(data))
            data[place : place + chance.randrange(3)] = bytes(
                chance.choices(b'",;\n\r 09-+:.eZ\0\xff', k=chance.randrange(3))
            )
        try:
            assert len(read(bytes(data))) <= 4
        except ValueError:
            refused += 1
    assert 100 < refused < 400


@pytest.mark.parametrize(
    ("title", "cell"),
    [
        *((title, "14520") for title in ("RTT (us)", "rtt_us", "RTT [\xb5s]", "latencyMicros", "delay in uSec")),
        *((title, "0.01452") for title in ("RTT (s)", "rtt_sec", "Latency, seconds", "time_s", "ping (p95, s)")),
        *((title, "14520000") for title in ("duration_ns", "rttns", "Nanoseconds elapsed", "rtt nano-seconds")),
        *((title, "14.52") for title in ("latency", "US latency (ms)", "us_east_ms", "rtt_min", "Phone's pings")),
        ("RTT (us)", "14 520 us"),
    ],
)
def test_a_title_gives_the_unit_of_any_duration(read, title, cell):
    assert (
        read(f'time,device,kind,"{title}"\n2016-05-16,d,tcp,{cell}\n', columns={"rtt_ms": title})[0]["rtt_ms"] == 14.52
    )
    text = f'time,device,kind,rtt_ms,"{title}"\n2016-05-16,d,tcp,1,{cell}\n'
    for name in ("wait_ms", "tls_first_byte_ms", "tls_handshake_ms"):
        (row,) = read(text, columns={name: title})
        assert (row["rtt_ms"], row[name]) == (1, 14.52)


@pytest.mark.parametrize("title", ["rtt_us_avg", "RTT (0.1 ms)", "RTT (100us)", "RTT (ticks)", "msec or usec"])
def test_a_unit_that_is_not_plain_is_refused_until_it_is_given(read, title):
    text = f"time,device,kind,{title}\n2016-05-16,d,tcp,14520\n"
    with pytest.raises(ValueError, match=r"another unit .* give --unit rtt_ms="):
        read(text, columns={"rtt_ms": title})
    assert read(text, columns={"rtt_ms": title}, units={"rtt_ms": "us"})[0]["rtt_ms"] == 14.52


def test_a_column_in_another_unit_is_found_by_itself_and_pointed_out(database, load, read, db, tmp_path):
    text = "time,device,kind,RTT (us),wait_s\n2016-05-16,d,tcp,14520,2\n"
    assert '"RTT (us)" was read as microseconds' in load(text).notes[0]
    assert stored(db, "rtt_ms, wait_ms") == [(14.52, 2000)]
    row = {"time": ["2016-05-16"], "device": ["d"], "kind": ["tcp"], "rtt_ns": [14_520_000], "wait_us": [2e6]}
    pq.write_table(pa.table(row), tmp_path / "t.parquet")
    assert import_file(database, tmp_path / "t.parquet").is_repeat
    with pytest.raises(ValueError, match="not a number of microseconds"):
        read(text.replace("14520", "14 ms"))


def test_any_title_gives_a_unit_or_a_refusal():
    chance, units = random.Random(5), set()
    pieces = ["rtt", "us", "s", "ms", "Micro", "seconds", "10", "ticks", *"()[]_ /'\xb5"]
    for _ in range(3000):
        try:
            units.add(Layout().unit("rtt_ms", {"rtt_ms": "".join(chance.choices(pieces, k=chance.randrange(7)))}).name)
        except ValueError as error:
            units.add(str(error).rpartition(": ")[2])
    assert units == {"seconds", "milliseconds", "microseconds", "give --unit rtt_ms=s, ms, us or ns"}


def test_a_resolver_is_unknown_unless_the_file_or_its_scope_tells(load, db):
    load(
        "time,device,kind,rtt_ms,network,resolver,resolver_scope,asn,hosting_asn\n"
        "2016-05-01,d,dns,1,wifi,,,,\n2016-05-02,d,dns,1,wifi,isp,,,\n2016-05-03,d,dns,1,wifi,unknown,link,,\n"
        "2016-05-04,d,dns,1,wifi,,private,,\n2016-05-05,d,dns,1,cellular,,private,,\n"
        "2016-05-06,d,dns,1,wifi,,public,64500,64501\n2016-05-07,d,dns,1,wifi,,public,64500,64500\n"
        "2016-05-08,d,tcp,1,wifi,isp,,,\n"
    )
    assert [each for (each,) in stored(db, "resolver")] == [None, "isp", None, "local", "isp", "public", "isp", None]


def test_a_refusal_names_the_ways_on_and_each_of_them_works(database, db, url, tmp_path):
    path = tmp_path / "t.csv"
    path.write_text(table(rtts=["5", "-1", "-1"]) + "soon,d,udp,1\n2016-05-17,d")
    command = ("import", path, "--database-url", url)
    refusal = fail(*command)
    assert 'line 3: rtt_ms "-1" is negative. If it stands for unknown, give --missing=-1. Or --skip-bad-rows' in refusal
    result = succeed(*command, "--skip-bad-rows")
    assert result.stdout == f"{path}: imported 1 measurement of 1 device, and skipped 4 bad rows.\n"
    assert result.stderr.splitlines() == [
        'Note: skipped 2 for this cause: line 3: rtt_ms "-1" is negative.',
        'Note: skipped 1 for this cause: line 5: time "soon" is not a time such as 2026-05-16T13:02:03Z.',
        "Note: skipped 1 for this cause: line 6 has 2 cells where the header has 4.",
    ]
    assert import_file(database, path, layout=Layout(missing="-1"), skip_bad_rows=True).skipped_rows == 2
    assert sorted(stored(db, "rtt_ms"), key=str) == [(5,), (None,), (None,)]


def test_skipping_leaves_exactly_the_good_rows(read, monkeypatch):
    monkeypatch.setattr(csv_files, "_BLOCK_BYTES", 256)
    monkeypatch.setattr(csv_files, "_CAREFUL_ROWS", 7)
    wrong = [["never", "1970-01-01", ""], ["", "d\0"], ["udp", ""], ["-1", "slow", "1e12", "1,2,3"]]
    for seed in range(30):
        chance, lines, good = random.Random(seed), [], []
        for number in range(40):
            cells = ["2016-05-16", f"d{number % 3}", "tcp", str(number)]
            for place in (spoilt := chance.sample(range(4), chance.choice([0, 0, 1, 2]))):
                cells[place] = chance.choice(wrong[place])
            lines.append(",".join(cells) + "\n")
            good += [] if spoilt else lines[-1:]
        skipped = Skipped()
        assert read(HEADER + "".join(lines), skipped) == read(HEADER + "".join(good)), seed
        assert skipped.rows == len(lines) - len(good), seed


@pytest.mark.parametrize(
    ("text", "layout", "cause"),
    [
        (table(["2016-05-16", "03/05/2016"]), Layout(), "--date-order"),
        (table(rtts=["1", "1,234"]), Layout(), "--decimal"),
        (table(rtts=["(us)", "14520"]), Layout(), "in microseconds: give its --unit"),
        (table(), Layout(constants={"kind": "udp"}), "--set: kind"),
        (table(rtts=["-1", "-2"]), Layout(), "all of its rows are bad"),
    ],
)
def test_skipping_does_not_cover_a_wrong_command(load, text, layout, cause):
    with pytest.raises(PinglessError, match=cause):
        load(text, layout=layout, skip_bad_rows=True)


def test_simulated_and_real_devices_are_never_pooled(database, load, db, tmp_path):
    simulate(database, Scenario(rows=300, devices=40, days=7))
    with pytest.raises(PinglessError, match="this study is a simulation"):
        load(CLEAN)
    export_file(Study.of(database), tmp_path / "simulated.csv")
    db.execute("TRUNCATE devices, measurements CASCADE")
    with pytest.raises(PinglessError, match="both simulated and real"):
        load("time,device,kind,rtt_ms,source\n2016-05-16,a,tcp,1,synthetic\n2016-05-16,b,tcp,1,\n")
    load(CLEAN)
    with pytest.raises(PinglessError, match="this study has real devices"):
        import_file(database, tmp_path / "simulated.csv")
    assert len(stored(db, "time")) == 4


def test_no_cell_holds_a_control_character_and_every_name_comes_back():
    chance = random.Random(6)
    for _ in range(5000):
        name = "".join(
            chance.choices([*"\x1b\x9b\u202e\r\\=' a", "\\u{1b}", "u{5c}", "\\u{41}"], k=chance.randint(1, 6))
        )
        assert to_cell(name).isprintable()
        assert from_cell(to_cell(name)) == from_cell(" " + to_cell(name)) == name
