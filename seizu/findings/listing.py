"""Reading findings: the filtered list, one finding in full, the fixes that close the most, and the list as CSV."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Literal

import orjson
from django.db.models import Count, Min, Q, QuerySet
from pydantic import AfterValidator, StringConstraints

from seizu.accounts.roles import require
from seizu.core.errors import NotFound
from seizu.core.rest import PAGE_SIZE, page_of
from seizu.core.storable import Json
from seizu.findings import history, tracking
from seizu.findings.describing import ACCESS
from seizu.findings.models import SEVERITIES, TO_DO, Finding, Severity, Sighting, Status, Tally
from seizu.resources.registry import Who
from seizu.resources.spec import Fault, Spec

READ, WRITE = "findings:read", "findings:write"

_EVENTS_SHOWN = 200
_SIGHTINGS_SHOWN = 20
_CSV_PAGE = 2000
_CSV_COLUMNS = [
    *("finding_id", "severity", "status", "title", "summary", "asset_id", "asset_name", "asset_kind", "account"),
    *("account_name", "source", "source_name", "owner", "first_seen_at", "last_seen_at", "accepted_until"),
    *("accepted_because", "doubt", "is_demo"),
]
_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def _severities(text: str) -> str:
    words = [word.strip().lower() for word in text.split(",")]
    if text and not set(words) <= set(SEVERITIES):
        raise Fault(f"Use one of {', '.join(SEVERITIES)}, or several with commas between them.")
    return ",".join(words)


def in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise Fault("That time is out of range.") from None


Words = Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)]
Severities = Annotated[Words, AfterValidator(_severities)]
Moment = Annotated[datetime, AfterValidator(in_utc)]


class Filters(Spec):
    status: Literal["open", "unverified", "accepted", "fixed", "gone", "all"] | None = None
    """Without it, those that are open or unverified."""
    severity: Severities = ""
    """critical, high, medium or low, or several with commas."""
    account: Words = ""
    """Its id or name."""
    owner: Words = ""
    """A username, me or none."""
    source: Literal["access", "rule", "query"] | None = None
    q: Words = ""
    """Words in the title, the asset or the source's name."""
    fix_id: Words = ""
    since: Moment | None = None
    """Only those that opened or got worse from this date or time on."""


class ChangeFilters(Spec):
    since: Moment | None = None
    """ISO date"""
    kind: Words = ""
    """exposure, administrator, grant or asset"""
    account: Words = ""


def matching(who: Who, filters: Filters) -> QuerySet[Finding]:
    require(who.held, READ)
    return filtered(filters, who.user_id)


def filtered(filters: Filters, user_id: int | None) -> QuerySet[Finding]:
    """Select findings, worst first. `user_id` is whom the owner `me` means."""
    found = Finding.objects.order_by("rank", "pk")
    if not filters.status:
        # With IN, SQLite would sort every match, and not read the first page off the index of ranks.
        found = found.exclude(status__in=sorted(set(Status.values).difference(TO_DO)))
    elif filters.status != "all":
        found = found.filter(status=filters.status)
    if filters.severity:
        found = found.filter(severity__in=[SEVERITIES.index(word) for word in filters.severity.split(",")])
    if filters.account:
        found = found.filter(Q(account=filters.account) | Q(account_name__iexact=filters.account))
    if filters.owner:
        special = {"me": Q(owner=user_id or 0), "none": Q(owner=None)}
        found = found.filter(special.get(filters.owner, Q(owner__username=filters.owner)))
    for word in filters.q.casefold().split():
        found = found.filter(words__contains=word)
    exact = {"source": filters.source, "fix_id": filters.fix_id, "worsened_at__gte": filters.since}
    return found.filter(**{name: value for name, value in exact.items() if value})


def accounts() -> list[tuple[str, str]]:
    """List the id and the name of each account that has findings."""
    named = dict(Finding.objects.exclude(account="").values_list("account", "account_name").distinct())
    return sorted(((key, name or key) for key, name in named.items()), key=lambda pair: pair[1].casefold())


def counts_of(found: QuerySet[Finding]) -> dict[str, int]:
    counts = dict(found.order_by().values_list("severity").annotate(Count("pk")))
    return {severity.word: counts.get(severity, 0) for severity in Severity}


def listing(who: Who, filters: Filters, limit: int = PAGE_SIZE, cursor: str | None = None) -> Json:
    found = matching(who, filters)
    page, next_cursor = page_of(found.select_related("owner"), limit, cursor)
    counts = counts_of(found)
    figures = {"total": sum(counts.values()), "by_severity": counts, "next_cursor": next_cursor}
    return {"findings": [summary_of(finding) for finding in page], **figures}


def finding_of(who: Who, finding_id: str) -> Finding:
    require(who.held, READ)
    if is_id(finding_id) and (finding := Finding.objects.select_related("owner").filter(pk=finding_id).first()):
        return finding
    raise NotFound("There is no finding with this finding_id. List them to find it.")


def is_id(text: str) -> bool:
    return bool(re.fullmatch("[1-9][0-9]{0,17}", text))


def summary_of(finding: Finding) -> Json:
    return {
        "finding_id": str(finding.pk),
        "title": finding.title,
        "summary": finding.summary,
        "severity": finding.severity_word,
        "status": finding.status,
        "asset": {
            "id": finding.asset_id,
            "name": finding.asset_name,
            "kind": finding.asset_kind,
            "account": finding.account,
            "account_name": finding.account_name,
        },
        "source": finding.source,
        "source_name": finding.source_name,
        "owner": finding.owner.username if finding.owner else None,
        "first_seen_at": finding.first_seen_at,
        "last_seen_at": finding.last_seen_at,
        "is_demo": finding.is_demo,
    }


def in_full(finding: Finding) -> Json:
    reports = tracking.reports_of([finding.problem])[finding.problem]
    if not reports:
        raise NotFound("This finding has just been dropped, because its source no longer asks for it.")
    said = orjson.loads(tracking.leading(reports).description_json)
    return summary_of(finding) | {
        **{name: said[name] for name in ("why", "grade", "paths", "not_checked", "fix_id", "instead")},
        "steps": said["paths"][0]["steps"] if said["paths"] else [],
        "fix": "\n".join(said["fix"]),
        "doubt": finding.doubt,
        "opened_at": finding.opened_at,
        "opened_by": history.changes_to([finding.asset_id, *said["involves"]], finding.opened_in),
        "closed_at": finding.closed_at,
        "accepted_until": finding.accepted_until,
        "accepted_because": finding.accepted_because,
        "rows": _rows_of(finding),
        "history": _history_of(finding),
    }


def _rows_of(finding: Finding) -> list[Json]:
    """List the rows of the rules and queries that show it, or else that showed it."""
    rows = Sighting.objects.filter(problem=finding.problem).exclude(source_id=ACCESS).order_by("-pk")
    shown = rows.filter(resolved_at=None)[:_SIGHTINGS_SHOWN] or rows[: 1 if finding.closed_at else 0]
    described = ((orjson.loads(it.description_json), orjson.loads(it.row_json)) for it in shown)
    return [{"source": said["source"], "source_name": said["source_name"], "row": row} for said, row in described]


def _history_of(finding: Finding) -> list[Json]:
    """Give the latest events, oldest first."""
    events = list(finding.events.order_by("-pk")[:_EVENTS_SHOWN])[::-1]
    first = {"at": finding.first_seen_at, "by": None, "text": "First seen.", "note": ""}
    return [first, *({"at": it.at, "by": it.username or None, "text": it.text, "note": it.note} for it in events)]


# By fix


def fixes(found: QuerySet[Finding]) -> QuerySet[Any, Any]:
    """Group findings by the work that closes them: first the one that closes the most, and of equal ones the worst."""
    groups = found.order_by().values("fix_id").annotate(closes=Count("pk"), worst=Min("rank"))
    return groups.order_by("-closes", "worst", "fix_id")


def show_fixes(found: QuerySet[Finding], groups: Sequence[Json], examples: int = 3) -> list[Json]:
    members: dict[str, list[tuple[int, int]]] = defaultdict(list)
    grouped = found.filter(fix_id__in=[group["fix_id"] for group in groups])
    for fix_id, pk, severity in grouped.values_list("fix_id", "pk", "severity"):
        members[fix_id].append((pk, severity))
    first = Finding.objects.select_related("owner").in_bulk(
        pk for each in members.values() for pk, _ in each[:examples]
    )
    shown = {fix_id: [first[pk] for pk, _ in each[:examples] if pk in first] for fix_id, each in members.items()}
    reports = tracking.reports_of([each[0].problem for each in shown.values() if each])
    return [
        {
            "fix_id": fix_id,
            "fix": "\n".join(orjson.loads(tracking.leading(reports[each[0].problem]).description_json)["fix"]),
            "source_name": each[0].source_name,
            "closes": len(members[fix_id]),
            "by_severity": {it.word: [level for _, level in members[fix_id]].count(it) for it in Severity},
            "findings": [summary_of(finding) for finding in each],
        }
        for group in groups
        if (each := shown.get(fix_id := group["fix_id"])) and reports[each[0].problem]
    ]


# Over time


def trend(last: date, days: int) -> list[Json]:
    """Count the open and unverified findings at the end of each day, from the first that is known."""
    first = last - timedelta(days=days - 1)
    known = dict(Tally.objects.filter(day__lte=last).order_by("day").values_list("day", "counts"))
    counts, points = next((known[day] for day in reversed(known) if day < first), None), []
    for day in (first + timedelta(days=offset) for offset in range(days)):
        if counts := known.get(day, counts):
            points.append({"day": day, **dict(zip(SEVERITIES, counts, strict=True))})
    return points


# As a file


def as_csv(found: QuerySet[Finding], warnings: Sequence[str]) -> Iterator[bytes]:
    """Give a page at a time. Warnings are the headings of empty last columns, as in a report's download."""
    yield "\ufeff".encode() + _lines([[*_CSV_COLUMNS, *(f"WARNING: {warning}" for warning in warnings)]])
    cursor: str | None = ""
    while cursor is not None:
        page, cursor = page_of(found.select_related("owner"), _CSV_PAGE, cursor)
        yield _lines([[*(_cell(finding, name) for name in _CSV_COLUMNS), *[""] * len(warnings)] for finding in page])


def _cell(finding: Finding, name: str) -> str:
    value = getattr(finding, {"finding_id": "pk", "severity": "severity_word"}.get(name, name))
    text = value.isoformat(timespec="seconds") if isinstance(value, datetime) else "" if value is None else str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _lines(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue().encode()
