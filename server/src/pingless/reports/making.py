"""Makes one subject's report, or every subject's. The study is diagnosed once, and its rows are read once a group."""

from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import date
from itertools import accumulate, chain, groupby

from pingless.diagnosis import Diagnosis, diagnose
from pingless.disclosure.filters import revealing_part
from pingless.disclosure.rules import LEAST_DEVICES
from pingless.errors import PinglessError
from pingless.query import counting
from pingless.query.engines.forwarding import TakingTurns
from pingless.query.excerpt import excerpt
from pingless.query.filter import EVERYTHING, Filter, listed
from pingless.query.networks.claims import naming
from pingless.query.study import Study
from pingless.reports import country, developer, isp
from pingless.reports.assembly import assembled
from pingless.reports.document import Dimension, Report
from pingless.reports.peers import Peers
from pingless.reports.subjects import Subject
from pingless.reports.survey import Plan, survey, why_not
from pingless.statistics.cells import comparable_sources
from pingless.statistics.proxies import proxied_isps, remember_proxied

_READERS = {"isp": isp.READER, "app": developer.READER, "country": country.READER}
# Rows are read in groups of about this many, since a pass over the study costs the same for one subject or many.
_ROWS_AT_ONCE = 1_000_000


def isp_report(
    study: Study, name: str, since: date | None = None, until: date | None = None, *, where: Filter = EVERYTHING
) -> Report:
    """Builds an ISP's report. `where` is a filter as `diagnose` takes it, and `since` and `until` replace its days.

    Raises `PinglessError` for an unknown name, one with under five devices, or a filter that sets so few apart.
    """
    return _report(study, "isp", name, replace(where, since=since or where.since, until=until or where.until))


def app_report(
    study: Study, name: str, since: date | None = None, until: date | None = None, *, where: Filter = EVERYTHING
) -> Report:
    """Builds an app's report, as `isp_report` does an ISP's."""
    return _report(study, "app", name, replace(where, since=since or where.since, until=until or where.until))


def country_report(
    study: Study, code: str, since: date | None = None, until: date | None = None, *, where: Filter = EVERYTHING
) -> Report:
    """Sets the ISPs of a country, such as `NZ`, side by side. The other arguments are those of `isp_report`."""
    asked = replace(where, since=since or where.since, until=until or where.until)
    return _report(study, "country", code.upper(), asked)


def _report(study: Study, dimension: Dimension, name: str, asked: Filter) -> Report:
    _refuse_unfit(asked)
    with study.counting():
        if dimension == "isp":
            name = naming(study.engine, "isp").resolve(name)
        where = comparable_sources(study, asked)[0]
        plans = survey(study, dimension, where.narrow(**{dimension: name}))
        if not plans:
            reasons = why_not(study, dimension, name, where), counting.note(study.engine)
            raise PinglessError(". ".join(filter(None, reasons)))
        _check_filter(study, asked, plans[0].covered(EVERYTHING))
        _check_filter(study, asked, _scope(plans[0]))
        if not (plans := _with_isps_to_show(study, asked, plans)):
            raise PinglessError(f"no ISP in {name} has {LEAST_DEVICES} devices that a report could show")
        ((_, report),) = reports_of(study, plans, asked, plans[0].covered(where))
        return report


def every_plan(study: Study, asked: Filter) -> tuple[list[Plan], Filter]:
    """The subjects that may have a report under this filter, and the part of the study that they cover together."""
    _refuse_unfit(asked)
    where = comparable_sources(study, asked)[0]
    plans = [plan for dimension in ("isp", "country", "app") for plan in survey(study, dimension, where)]
    if plans:
        where = replace(where, since=min(each.first_day for each in plans), until=max(each.last_day for each in plans))
        _check_filter(study, asked, Filter(None, where.since, where.until))
    plans = [plan for plan in plans if not revealing_part(study, asked, _scope(plan))]
    return _with_isps_to_show(study, asked, plans), where


def _with_isps_to_show(study: Study, asked: Filter, plans: Sequence[Plan]) -> list[Plan]:
    """Takes from each country the ISPs whose own report this filter would be refused for, and drops one with none."""

    def shown(plan: Plan) -> Plan:
        isps = (name for name in plan.isps if not revealing_part(study, asked, _scope(plan).narrow(isp=name)))
        return plan._replace(market=(("isp", tuple(isps)),))

    plans = [shown(plan) if plan.dimension == "country" else plan for plan in plans]
    return [plan for plan in plans if plan.dimension != "country" or plan.isps]


def _refuse_unfit(asked: Filter) -> None:
    if "device" in {*asked.only, *asked.without}:
        raise PinglessError(
            "a report states its filter and may name no device: leave one out with `pingless set-aside`"
        )
    if "load_direction" in asked.only or listed(asked.only).get("load") == ("heavy",):
        raise PinglessError("a report sets idle against loaded delay itself, so it cannot be kept to heavy load")


def _scope(plan: Plan) -> Filter:
    return plan.covered(EVERYTHING).narrow(**{plan.dimension: plan.name})


def _check_filter(study: Study, asked: Filter, scope: Filter) -> None:
    if part := revealing_part(study, asked, scope):
        raise PinglessError(
            f"{part} sets under {LEAST_DEVICES} devices apart, whom a comparison with another report could reveal:"
            " change the filter"
        )


def reports_of(study: Study, plans: Sequence[Plan], asked: Filter, where: Filter) -> Generator[tuple[Plan, Report]]:
    """Yields each plan's report. `where` is the filter `asked`, narrowed to the days and sources that are compared."""
    engine = TakingTurns(study.engine)
    study = Study(engine)
    with closing(_excerpts(study, plans, where)) as excerpts:
        # Once the diagnosis has its rows it computes on one core, so the first report's rows are read meanwhile.
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(engine.has_streamed.wait)
            first = meanwhile.submit(next, excerpts)
            try:
                diagnosis = _diagnosis(study, where)
            finally:
                engine.has_streamed.set()
        proxied = _proxied(study, where, asked, diagnosis)
        for plan, rows, peers in chain([first.result()], excerpts):
            remember_proxied(rows.engine, Filter(), proxied)
            diagnosed = plan.covered(where) if _is_named(plan, diagnosis) else where
            unfit = isp.unfit_as_peers(plan.name, diagnosis, proxied)
            fit = replace(peers, without_isps=unfit) if plan.dimension == "isp" else peers
            subject = Subject(plan, rows, fit, study, diagnosed, _diagnosis(study, diagnosed), proxied)
            yield plan, assembled(subject, _READERS[plan.dimension], asked)


def _excerpts(study: Study, plans: Sequence[Plan], where: Filter) -> Generator[tuple[Plan, Study, Peers]]:
    """Each plan's own rows and its peers. A group's rows, with those of its market, take one pass over the study."""
    for group in _groups(plans):
        dimension = group[0].dimension
        market = dict(group[0].market) if dimension == "isp" else {}
        reader, names = _READERS[dimension], [plan.name for plan in group]
        with excerpt(study, reader.columns, where, {dimension: names}, *[market] * bool(market)) as pool:
            peers = Peers(study, where.excluding(app=None))
            if dimension == "isp":
                # The ISPs with a proxy are not known yet, and are taken out of the peers later.
                remember_proxied(pool.engine, Filter(), [])
                peers = Peers(pool, Filter().narrow(**market), ())
            for plan in group:
                is_whole_pool = not market and len(group) == 1 and plan.covered(where) == where
                own = excerpt(pool, reader.columns, plan.covered(EVERYTHING), {dimension: plan.name})
                with nullcontext(pool) if is_whole_pool else own as rows:
                    for view, by in reader.usual_views(plan):
                        peers.read(view, by)
                    yield plan, rows, peers


def _proxied(study: Study, where: Filter, asked: Filter, diagnosis: Diagnosis) -> list[str]:
    if not asked.only and not asked.without:
        return diagnosis.proxied_isps
    # A narrow filter may leave the diagnosis too little to see a proxy.
    return sorted({*diagnosis.proxied_isps, *proxied_isps(study.engine, where)})


def _diagnosis(study: Study, where: Filter) -> Diagnosis:
    return study.engine.remembered(("diagnosis", repr(where)), lambda: diagnose(study, where))


def _is_named(plan: Plan, diagnosis: Diagnosis) -> bool:
    """A finding about the subject itself must rest on its own period, which may be shorter than the study's."""
    return any(each.names.get(plan.dimension) == plan.name for each in diagnosis.findings)


def _groups(plans: Sequence[Plan]) -> Iterator[list[Plan]]:
    """The ISPs of each market, whose peers are the same, and then the countries and the apps in runs."""
    isps = [plan for plan in plans if plan.dimension == "isp"]
    for market in dict.fromkeys(plan.market for plan in isps):
        yield [plan for plan in isps if plan.market == market]
    for dimension in ("country", "app"):
        some = [plan for plan in plans if plan.dimension == dimension]
        so_far = accumulate(plan.attempts for plan in some)
        for _, run in groupby(zip(some, so_far, strict=True), lambda pair: pair[1] // _ROWS_AT_ONCE):
            yield [plan for plan, _ in run]
