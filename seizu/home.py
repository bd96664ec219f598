"""The first page: what to do next, the worst findings, and what the graph holds.

What depends on the graph comes in a request of its own, so that signing in never waits for a slow or absent graph.
"""

import asyncio

from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from chat.web.pages import last_opened
from profiles.choice import default_model
from profiles.exchange import MOCK
from seizu.accounts.access import held_by, signed_in_user
from seizu.accounts.audit import Actor
from seizu.config import config
from seizu.core import runtime
from seizu.core.errors import Problem
from seizu.core.storable import Json
from seizu.findings import feeds, listing
from seizu.findings.listing import READ, Filters
from seizu.graph import ages
from seizu.graph.queries import graph, is_demo
from seizu.resources.registry import Who

_WORST_SHOWN = 5
_ACCOUNTS_SHOWN = 12
_WAIT_SECONDS = 3
_SCHEMA_WAIT_SECONDS = 8
# What a newcomer looks for, by the labels that Cartography has had for it. The first that the graph has counts.
_COUNTED = {
    "EC2 instances": ("AWSEC2Instance", "EC2Instance"),
    "Lambda functions": ("AWSLambda",),
    "S3 buckets": ("AWSS3Bucket", "S3Bucket"),
    "RDS databases": ("AWSRDSInstance", "RDSInstance"),
    "IAM roles": ("AWSRole",),
    "IAM users": ("AWSUser",),
    "GCP instances": ("GCPInstance",),
    "Azure machines": ("AzureVirtualMachine",),
    "Kubernetes pods": ("KubernetesPod",),
    "GitHub repositories": ("GitHubRepository",),
    "Okta users": ("OktaUser",),
    "Entra users": ("EntraUser",),
    "CVEs": ("CVE",),
}


@require_safe
@never_cache
@login_required
def home(request: HttpRequest) -> HttpResponse:
    can_chat = config.CHAT_ENABLED and "chat:use" in held_by(request)
    context: Json = {"can_chat": can_chat, "is_demo": is_demo()}
    if can_chat:
        context |= {"is_mock": default_model() == MOCK, "last_chat": last_opened(request)}
    return render(request, "home/home.html", context)


async def _holdings() -> Json:
    try:
        async with asyncio.timeout(_SCHEMA_WAIT_SECONDS):
            status, schema = await graph().status(), await graph().schema()
    except TimeoutError:
        return {"fault": "The graph has not answered yet.", "is_waiting": True}
    except Problem as problem:
        return {"fault": f"The graph cannot be read. {problem.message}"}
    labels = schema.survey.labels
    counts = {name: next(filter(None, map(labels.get, spellings)), 0) for name, spellings in _COUNTED.items()}
    sources, accounts = ages.of_sources(schema), ages.of_accounts(schema)
    return {
        "counts": {name: count for name, count in counts.items() if count},
        "sources": sources,
        "accounts": accounts[:_ACCOUNTS_SHOWN],
        "more_accounts": len(accounts[_ACCOUNTS_SHOWN:]),
        "is_waiting": not schema.survey.complete,
        "caveat": status.caveat,
    }


@require_safe
@never_cache
@login_required
def overview(request: HttpRequest) -> HttpResponse:
    who = Who(Actor.of(signed_in_user(request), "web"), held_by(request))
    context: Json = {}
    if READ in who.held:
        context["standing"] = feeds.standing(_WAIT_SECONDS)
        found = listing.matching(who, Filters())
        counts = listing.counts_of(found)
        context |= {"findings": found[:_WORST_SHOWN], "counts": counts, "total": sum(counts.values())}
    if "query:execute" in who.held:
        context["graph"] = runtime.run(_holdings())
    return render(request, "home/overview.html", context)
