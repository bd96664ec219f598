"""The pages of findings: the list, the same by fix, what changed, and one finding. Filters live in the URL."""

from collections.abc import Sequence
from datetime import datetime

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.utils.http import urlencode
from django.views.decorators.http import require_http_methods, require_safe

from seizu.core.editing import form_sent, once
from seizu.core.errors import Forbidden, Problem
from seizu.core.rest import page_of
from seizu.core.storable import Json, as_text, storable_text
from seizu.findings import feeds, history, listing, triage
from seizu.findings.listing import READ, ChangeFilters, Filters
from seizu.findings.models import CLOSED, SEVERITIES, Status
from seizu.resources.api import page_for
from seizu.resources.registry import Who
from seizu.resources.spec import S, parse

_LISTED = 50
_FIXES_LISTED = 25
_CHANGES_LISTED = 500
_WAIT_SECONDS = 3
_CHART_DAYS = 90
_CHART_HEIGHT = 100
_BLANK_IS_UNSET = ("status", "note", "accepted_until", "seen_at")
_page = page_for(READ)


def _asked(request: HttpRequest, spec: type[S]) -> S:
    """Read the filters. Other parameters are left alone, since mail and chat programs add their own to links."""
    return parse(spec, {name: value for name in spec.model_fields if (value := request.GET.get(name))})


def _frame(request: HttpRequest, tab: str) -> Json:
    kept = {name: value for name in Filters.model_fields if (value := request.GET.get(name))}
    return {
        "tab": tab,
        "standing": feeds.standing(_WAIT_SECONDS),
        "asked": {name: storable_text(request.GET.get(name, "")) for name in request.GET},
        "filters": urlencode(kept),
        "now": timezone.now(),
        "statuses": Status.choices,
        "severities": SEVERITIES,
        "accounts": listing.accounts(),
        "owners": list(triage.possible_owners().values_list("username", flat=True)),
    }


def _change_in(request: HttpRequest) -> Json:
    """Read the form that changes findings. Its owner is `keep`, or a username after `@`, which may be none."""
    change: Json = {name: value for name in _BLANK_IS_UNSET if (value := request.POST.get(name))}
    if change.get("status") != Status.ACCEPTED:
        change.pop("accepted_until", None)
    if (owner := request.POST.get("owner", "")).startswith("@"):
        change["owner"] = owner[1:]
    return change


def _refusal(problem: Problem) -> str:
    """Leave out the names of the fields, which the form calls otherwise."""
    if isinstance(problem, Forbidden):
        raise problem
    return " ".join(text for texts in (problem.fields or {}).values() for text in texts) or problem.message


def _update_many(request: HttpRequest, who: Who) -> HttpResponse:
    chosen: Json = {"finding_ids": request.POST.getlist("finding_ids")}
    try:
        if "everything" in request.POST:
            chosen = {"matching": _asked(request, Filters).model_dump(mode="json")}
        elif not chosen["finding_ids"]:
            raise Problem("Tick the findings to change.")
        change = parse(triage.BulkUpdate, _change_in(request) | chosen)
        count = once(form_sent(request), lambda: f"{len(triage.update_matching(who, change)):,}")
    except Problem as problem:
        return _list(request, who, _refusal(problem))
    messages.success(request, "1 finding was changed." if count == "1" else f"{count} findings were changed.")
    return redirect(request.get_full_path())


def _list(request: HttpRequest, who: Who, refusal: str = "") -> HttpResponse:
    context = _frame(request, "list") | {"refusal": refusal, "ticked": request.POST.getlist("finding_ids")}
    try:
        found = listing.matching(who, _asked(request, Filters))
        page, next_cursor = page_of(found.select_related("owner"), _LISTED, request.GET.get("cursor", "")[:200])
    except Problem as problem:
        return render(request, "findings/list.html", context | {"fault": problem.message}, status=400)
    counts = listing.counts_of(found)
    context |= {"findings": page, "next_cursor": next_cursor, "counts": counts, "total": sum(counts.values())}
    context["chart"] = _chart(listing.trend(timezone.now().date(), _CHART_DAYS))
    return render(request, "findings/list.html", context, status=400 if refusal else 200)


@require_http_methods(["GET", "HEAD", "POST"])
@_page
def finding_list(request: HttpRequest, who: Who) -> HttpResponse:
    return _update_many(request, who) if request.method == "POST" else _list(request, who)


def _chart(days: Sequence[Json]) -> Json | None:
    """Lay out a stacked bar for each day, the worst at the bottom and today at the right."""
    most = max((sum(day[word] for word in SEVERITIES) for day in days), default=0)
    if len(days) < 2 or not most:
        return None
    bars = []
    for x, day in enumerate(days):
        top, parts = float(_CHART_HEIGHT), []
        for word in SEVERITIES:
            top -= (height := day[word] / most * _CHART_HEIGHT)
            if height:
                parts.append({"severity": word, "y": f"{top:.2f}", "height": f"{height:.2f}"})
        said = ", ".join(f"{day[word]:,} {word}" for word in SEVERITIES)
        bars.append({"x": x, "day": day["day"], "parts": parts, "said": said})
    return {"bars": bars, "first": bars[0], "last": bars[-1], "most": most, "height": _CHART_HEIGHT}


@require_safe
@_page
def by_fix(request: HttpRequest, who: Who) -> HttpResponse:
    context = _frame(request, "fixes")
    try:
        found = listing.matching(who, _asked(request, Filters))
    except Problem as problem:
        return render(request, "findings/fixes.html", context | {"fault": problem.message}, status=400)
    page = Paginator(listing.fixes(found), _FIXES_LISTED).get_page(request.GET.get("page"))
    return render(request, "findings/fixes.html", context | {"fixes": listing.show_fixes(found, page), "page": page})


@require_safe
@_page
def changes(request: HttpRequest, who: Who) -> HttpResponse:
    context = _frame(request, "changes") | {"topics": history.TOPICS, "filters": ""}
    try:
        asked = _asked(request, ChangeFilters)
        found = history.changes_since(asked.since, asked.kind, asked.account, _CHANGES_LISTED)
    except Problem as problem:
        status = 200 if problem.code == "no_history" else 400
        return render(request, "findings/changes.html", context | {"fault": problem.message}, status=status)
    times = {name: datetime.fromisoformat(found[name]) for name in ("compared_with", "as_of")}
    context |= {"found": found | times, "rows": history.for_a_page(found["rows"])}
    return render(request, "findings/changes.html", context)


def _show(request: HttpRequest, who: Who, finding_id: str, refusal: str = "") -> HttpResponse:
    context = _frame(request, "")
    shown = listing.in_full(finding := listing.finding_of(who, finding_id))
    context |= {
        "finding": shown,
        "is_closed": finding.status in CLOSED,
        "opened_by": history.for_a_page(shown["opened_by"]),
        "rows": [it | {"row": [(name, as_text(value)) for name, value in it["row"].items()]} for it in shown["rows"]],
        "refusal": refusal,
    }
    return render(request, "findings/finding.html", context, status=400 if refusal else 200)


def _update_one(request: HttpRequest, who: Who, finding_id: str) -> HttpResponse:
    try:
        change = parse(triage.Update, _change_in(request))
        once(form_sent(request), lambda: str(len(triage.update(who, [finding_id], change))))
    except Problem as problem:
        return _show(request, who, finding_id, _refusal(problem))
    messages.success(request, "The finding was changed.")
    return redirect(request.path)


@require_http_methods(["GET", "HEAD", "POST"])
@_page
def finding_page(request: HttpRequest, who: Who, finding_id: str) -> HttpResponse:
    return _update_one(request, who, finding_id) if request.method == "POST" else _show(request, who, finding_id)


urlpatterns = [
    path("findings", finding_list, name="findings"),
    path("findings/fixes", by_fix, name="findings_by_fix"),
    path("findings/changes", changes, name="findings_changes"),
    path("findings/<str:finding_id>", finding_page, name="finding"),
]
