"""Findings as tables, for a report's panels. Each says how far the findings can be trusted, as their pages do."""

from collections import Counter
from collections.abc import Collection
from typing import Literal

from django.db.models import Count, QuerySet
from django.utils import timezone
from pydantic import Field

from seizu.core.db import in_db
from seizu.core.errors import NotFound
from seizu.core.storable import Json
from seizu.core.text import choose_among
from seizu.exposure.tables import AccessRows
from seizu.findings import feeds, listing, triage
from seizu.findings.listing import Filters, Severities, Words
from seizu.findings.models import CLOSED, SEVERITIES, Estate, Finding
from seizu.graph.backend import Limits
from seizu.resources.registry import Who
from seizu.resources.spec import Invalid, Spec, parse

View = Literal["list", "by_severity", "by_account", "by_fix", "by_day", "one"]

_MOST_FINDINGS = 1000
_MOST_FIXES = 100
_WAIT_SECONDS = 10


class _Days(Spec):
    days: int = Field(90, ge=2, le=730)
    severity: Severities = ""


class _One(Spec):
    key: Words
    """The finding's `problem`, which unlike its number is the same on another server."""


def _spec_of(view: str) -> type[Spec]:
    return _Days if view == "by_day" else _One if view == "one" else Filters


def filters_of(view: str) -> list[str]:
    return list(_spec_of(view).model_fields)


def fault_in_filters(view: str, given: Collection[str], values: Json) -> str:
    """Say what is wrong with the filters that are named, and with those of their values that are known."""
    known = filters_of(view)
    if unknown := [name for name in given if name not in known]:
        return f"{view} has no filter {unknown[0][:80]}. {choose_among(unknown[0], known)}"
    if view == "one" and "key" not in values:
        return "Choose the finding, whose `key` this needs."
    try:
        parse(_spec_of(view), values)
    except Invalid as invalid:
        return invalid.message
    return ""


async def findings_table(who: Who, view: str, kind: str, filters: Json, limits: Limits) -> AccessRows:
    """Give the rows for a type of panel. The caller decides who may have them."""
    asked = parse(_spec_of(view), {name: value for name, value in filters.items() if value not in (None, "")})
    standing = await feeds.catch_up(_WAIT_SECONDS)
    result = AccessRows([], warnings=[*standing.warnings], not_checked=[*standing.not_checked])
    if standing.as_of:
        result.as_of = standing.as_of.isoformat(timespec="seconds")
    else:
        result.warnings.append("The graph has not been examined for findings yet.")

    def fill() -> None:
        if isinstance(asked, Filters):
            result.warnings += _unknown_names(asked)
            rows = _matching(listing.filtered(asked, who.user_id), view, kind, result)
        elif isinstance(asked, _Days):
            rows = _by_day(asked)
        else:
            assert isinstance(asked, _One)
            rows = _one(asked.key, kind, result)
        result.columns = list(rows[0]) if rows else []
        for row in rows:
            if not result.add(row, limits):
                break

    await in_db(fill)
    return result


def _unknown_names(asked: Filters) -> list[str]:
    """A misspelt name matches nothing, which must not pass for a clean bill."""
    accounts = dict(listing.accounts()) | (Estate.objects.values_list("accounts", flat=True).first() or {})
    names = {str(name).casefold() for pair in accounts.items() for name in pair}
    warnings = []
    if asked.account and asked.account.casefold() not in names:
        warnings.append(f"There is no account “{asked.account}”. {choose_among(asked.account, accounts.values())}")
    if asked.owner not in ("", "me", "none") and not triage.possible_owners().filter(username=asked.owner).exists():
        warnings.append(f"Nobody called “{asked.owner}” can own a finding.")
    return warnings


def _matching(found: QuerySet[Finding], view: str, kind: str, result: AccessRows) -> list[Json]:
    result.total = found.count()
    if kind == "count":
        return [{"total": result.total}]
    if view == "by_severity":
        counts = listing.counts_of(found) if result.total else {}
        return [{"id": word, "value": count} for word, count in counts.items()]
    if view == "by_account":
        by_name: Counter[str] = Counter()
        for account, name, count in found.order_by().values_list("account", "account_name").annotate(Count("pk")):
            by_name[name or account or "No account"] += count
        return [{"id": name, "value": count} for name, count in sorted(by_name.items(), key=lambda it: (-it[1], it[0]))]
    if view == "by_fix":
        groups = list(listing.fixes(found)[: _MOST_FIXES + 1])
        _note_the_cut(result, len(groups), _MOST_FIXES, "fixes that close the most")
        return [_fix_row(fix) for fix in listing.show_fixes(found, groups[:_MOST_FIXES])]
    _note_the_cut(result, result.total, _MOST_FINDINGS, f"worst of {result.total:,} findings")
    return [_finding_row(finding) for finding in found.select_related("owner")[:_MOST_FINDINGS]]


def _note_the_cut(result: AccessRows, count: int, most: int, what: str) -> None:
    if count > most:
        result.truncated = True
        result.warnings.append(f"These are the {most:,} {what}.")


def _finding_row(finding: Finding) -> Json:
    return {
        "finding_id": str(finding.pk),
        "severity": finding.severity_word,
        "title": finding.title,
        "status": finding.status,
        "asset": finding.asset_id,
        "account": finding.account_name or finding.account,
        "owner": finding.owner.username if finding.owner else None,
        "first_seen_at": finding.first_seen_at.isoformat(timespec="seconds"),
    }


def _fix_row(fix: Json) -> Json:
    worst = fix["findings"][0]
    row = {"fix": fix["fix"] or fix["source_name"], "closes": fix["closes"], "severity": worst["severity"]}
    return row | {"worst": worst["title"], "fix_id": fix["fix_id"]}


def _by_day(asked: _Days) -> list[Json]:
    shown = [word for word in SEVERITIES if not asked.severity or word in asked.severity.split(",")]
    days = listing.trend(timezone.now().date(), asked.days)
    return [{"time": day["day"].isoformat(), **{word: day[word] for word in shown}} for day in days]


def _one(key: str, kind: str, result: AccessRows) -> list[Json]:
    """Give the finding as one row, or for a graph its paths. Its notes and history stay with the team."""
    finding = Finding.objects.select_related("owner").filter(problem=key).first()
    if finding is None:
        raise NotFound("This finding is no longer on record, or was never found on this server.")
    whole = listing.in_full(finding)
    result.not_checked = whole["not_checked"]
    result.warnings += filter(None, [finding.doubt])
    if finding.status in CLOSED:
        result.warnings.append(f"This finding is {finding.status}. What follows is how it last stood.")
    if kind != "graph":
        return [_finding_row(finding) | {name: whole[name] for name in ("summary", "grade", "why", "fix", "steps")}]
    asset = {"id": finding.asset_id, "name": finding.asset_name, "kind": finding.asset_kind}
    return [(path.get("target") or asset) | {"grade": whole["grade"]} | path for path in whole["paths"]]
