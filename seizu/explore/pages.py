"""The explorer: the search, the page of an asset or a node, and the two questions that a drawing of paths asks."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import wraps
from itertools import islice
from typing import Annotated

import orjson
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST, require_safe
from pydantic import Field

from seizu.accounts.audit import audit
from seizu.core import runtime
from seizu.core.errors import NotFound, Problem
from seizu.core.rest import problem_response
from seizu.core.storable import Json, as_text, storable_text
from seizu.explore import assets
from seizu.explore.assets import MOST_MATCHES, MOST_ROWS, Match
from seizu.exposure import answers, snapshots
from seizu.exposure.facts import Asset
from seizu.exposure.rows import step_of
from seizu.exposure.snapshots import Snapshot
from seizu.exposure.trials import Step, Trial, steps_around
from seizu.findings import feeds, history, listing
from seizu.findings.inventory import Labels
from seizu.findings.listing import READ, Filters
from seizu.findings.models import Finding, Sighting
from seizu.graph.describing import seconds_of
from seizu.graph.queries import graph
from seizu.graph.schema import is_bookkeeping
from seizu.resources.api import page_for
from seizu.resources.registry import Who
from seizu.resources.spec import Spec, parse

_LONGEST = 2048
_SHORTEST_ID = 10
_FINDINGS_SHOWN = 20
_RELATED_SHOWN = 8
_EXPOSED_SHOWN = 12
_WAIT_SECONDS = 3
_page = page_for("query:execute")


def _given(request: HttpRequest, name: str) -> str:
    return storable_text(request.GET.get(name, "")).strip()


def _url_of(match: Match) -> str:
    return f"{reverse('asset')}?{urlencode({'id': match.id} | ({'label': match.label} if match.label else {}))}"


def _standing(snapshot: Snapshot) -> Json:
    return {"as_of": snapshot.as_of, "caveat": snapshot.caveat, "is_demo": snapshot.is_demo}


def _failed(request: HttpRequest, problem: Problem, text: str = "") -> HttpResponse:
    return render(request, "explore/search.html", {"q": text, "fault": problem.message}, status=problem.status)


@require_safe
@_page
def search(request: HttpRequest, who: Who) -> HttpResponse:
    if len(text := _given(request, "q")) > _LONGEST:
        return _failed(request, Problem(f"A search can have at most {_LONGEST:,} characters."))
    try:
        snapshot = snapshots.current()
    except Problem as problem:
        return _failed(request, problem, text)
    estate, context = snapshot.estate, _standing(snapshot) | {"q": text}
    if not text:
        exposed = answers.exposed(estate)
        context |= {"exposed": list(islice(exposed.each_row(), _EXPOSED_SHOWN)), "exposed_total": exposed.total}
        context["accounts"] = [assets.match_of(estate, estate.assets[it]) for it in estate.ours[:MOST_MATCHES]]
        return render(request, "explore/search.html", context)
    # A bucket's id is its name, which other things may have too.
    if (asset := assets.asset_called(estate, text)) and asset.name != text:
        return redirect(_url_of(assets.match_of(estate, asset)))
    audit(who.actor, "graph.search", text)
    matches = list(assets.matching_assets(estate, text))
    try:
        matches += assets.matching_nodes(estate, text)
    except Problem as problem:
        context["fault"] = f"Only AWS assets were searched, and not the rest of the graph. {problem.message}"
    matches = assets.best_first(matches)
    if len(exact := [it for it in matches if it.is_exact]) == 1 and "all" not in request.GET:
        others = f"&{urlencode({'q': text})}" if len(matches) > 1 else ""
        return redirect(_url_of(exact[0]) + others)
    context |= {"matches": [(it, _url_of(it)) for it in matches[:MOST_MATCHES]], "is_cut": len(matches) > MOST_MATCHES}
    return render(request, "explore/search.html", context)


def _naming(node_id: str) -> Q:
    """Select the findings whose steps or fix name a node, as they do a security group. A short id could be a word."""
    if len(node_id) < _SHORTEST_ID:
        return Q(pk=None)
    sightings = Sighting.objects.filter(resolved_at=None, description_json__contains=node_id)
    return Q(problem__in=sightings.values("problem"))


def _findings(who: Who, ids: list[str], related: Q) -> Json:
    """Give the findings of a thing, the `related` ones that are to do, and its changes, if the user may see them."""
    if READ not in who.held:
        return {}
    standing = feeds.standing(_WAIT_SECONDS)
    others = listing.matching(who, Filters()).filter(related).exclude(asset_id__in=ids)
    own = listing.matching(who, Filters(status="all")).filter(asset_id__in=ids)
    findings: list[Finding] = [*own[: _FINDINGS_SHOWN + 1]]
    return {
        "standing": standing,
        "findings": findings[:_FINDINGS_SHOWN],
        "has_more_findings": len(findings) > _FINDINGS_SHOWN,
        "related": list(others[:_RELATED_SHOWN]),
        "related_total": others.count(),
        "changes": history.for_a_page(history.changes_of(ids)),
    }


def _asset_page(request: HttpRequest, who: Who, snapshot: Snapshot, asset: Asset) -> HttpResponse:
    estate = snapshot.estate
    sections, (owners, tags) = assets.sections_of(estate, asset), assets.tags_of(asset)
    openness, thing = assets.openness_of(estate, asset), assets.match_of(estate, asset)
    entries = [row["entry"]["id"] for it in sections if it.key == "paths" for row in it.rows]
    unchecked = [*(openness.not_checked if openness else ()), *(each for it in sections for each in it.not_checked)]
    is_recorded = asset.id in estate.facts.assets
    context = {
        "thing": thing,
        "asset": asset,
        "record_label": Labels(runtime.run(graph().schema())).of(asset) if is_recorded else "",
        "addresses": assets.addresses_of(asset),
        "is_sensitive": asset.id in estate.sensitive,
        "is_outside": asset.id in estate.outsiders,
        "owners": owners,
        "tags": tags,
        "openness": openness,
        "sections": sections,
        "not_checked": list(dict.fromkeys(unchecked)),
        "data": {
            "about": {"id": asset.id, "name": asset.name, "kind": asset.kind, "account": asset.account},
            "drawings": [{"title": it.title, "rows": it.rows, "total": it.total} for it in sections if it.rows],
        },
    }
    context |= _standing(snapshot) | {"has_paths": bool(entries)}
    if asset.kind != "anyone":
        related = Q(asset_id__in=entries) | (Q(account=asset.id) if asset.kind == "account" else Q())
        context |= _findings(who, [asset.id, asset.arn or asset.id], related)
    return render(request, "explore/asset.html", context)


def _time_in(name: str, value: object) -> datetime | None:
    seconds = seconds_of(value) if name in ("firstseen", "lastupdated") and isinstance(value, int) else None
    return datetime.fromtimestamp(seconds, UTC) if seconds else None


def _node_page(request: HttpRequest, who: Who, snapshot: Snapshot, label: str, record: Json) -> HttpResponse:
    properties = record["properties"]
    node_id = as_text(properties["id"])
    thing = Match(node_id, as_text(properties.get("name") or node_id), label, label=label)
    shown = sorted(properties.items(), key=lambda it: (is_bookkeeping(it[0]), it[0]))
    context = {
        "thing": thing,
        "labels": record["labels"],
        "properties": [(name, as_text(value), _time_in(name, value)) for name, value in shown],
        "asset": assets.asset_called(snapshot.estate, node_id),
        "is_demo": snapshot.is_demo,
        "data": {"about": {"id": properties["id"], "name": thing.name, "label": label}},
    }
    return render(request, "explore/node.html", context | _findings(who, [node_id], _naming(node_id)))


def _thing_page(request: HttpRequest, who: Who, thing_id: str, label: str) -> HttpResponse:
    snapshot = snapshots.current()
    if not label and (asset := assets.asset_called(snapshot.estate, thing_id)):
        return _asset_page(request, who, snapshot, asset)
    if not label:
        label = next((it.label for it in assets.matching_nodes(snapshot.estate, thing_id) if it.id == thing_id), "")
    if record := assets.record_of(label, thing_id):
        return _node_page(request, who, snapshot, label, record)
    context = {"thing": Match(thing_id, thing_id, "")} | _standing(snapshot) | _findings(who, [thing_id], Q(pk=None))
    return render(request, "explore/gone.html", context, status=200 if context.get("changes") else 404)


@require_safe
@_page
def thing_page(request: HttpRequest, who: Who) -> HttpResponse:
    if not (thing_id := _given(request, "id")[:_LONGEST]):
        return redirect("explore")
    audit(who.actor, "graph.explore", thing_id)
    try:
        return _thing_page(request, who, thing_id, _given(request, "label"))
    except Problem as problem:
        return _failed(request, problem, thing_id)


# What a drawing asks


class Around(Spec):
    id: str


class Tried(Spec):
    paths: list[Annotated[list[Step], Field(min_length=1, max_length=50)]] = Field(max_length=MOST_ROWS)
    without: list[str] = Field(max_length=100)


def _in_json(view: Callable[[Who, object], Json]) -> Callable[..., HttpResponse]:
    @require_POST
    @_page
    @wraps(view)
    def answer(request: HttpRequest, who: Who) -> HttpResponse:
        try:
            return JsonResponse(view(who, orjson.loads(request.body)))
        except orjson.JSONDecodeError:
            return problem_response(Problem("The body is not JSON."))
        except Problem as problem:
            return problem_response(problem)

    return answer


@_in_json
def steps(who: Who, body: object) -> Json:
    node, snapshot = parse(Around, body).id, snapshots.current()
    audit(who.actor, "graph.explore", node)
    if node not in snapshot.estate.assets:
        raise NotFound("It is no longer in the graph.")
    edges = steps_around(snapshot.estate, node)
    cut = f"Only {MOST_ROWS} of its {len(edges):,} steps are drawn." if len(edges) > MOST_ROWS else ""
    rows = [{"grade": str(it.grade), "steps": [step_of(snapshot.estate, it)]} for it in edges[:MOST_ROWS]]
    return {"rows": rows, "remark": f"{cut} {snapshot.caveat}".strip()}


@_in_json
def fixes(who: Who, body: object) -> Json:
    tried, snapshot = parse(Tried, body), snapshots.current()
    trial, without = Trial(snapshot.estate, tried.paths), frozenset(tried.without)
    return {
        "fixes": [{"id": it.id, "change": it.change} for it in trial.fixes()],
        "cut": trial.cut(without),
        "other_ways": trial.other_ways(without),
        "as_of": snapshot.as_of,
        "caveat": snapshot.caveat,
    }


urlpatterns = [
    path("explore", search, name="explore"),
    path("explore/asset", thing_page, name="asset"),
    path("explore/steps", steps),
    path("explore/fixes", fixes),
]
