"""Template tags that link to the explorer, for those who may use it."""

from itertools import pairwise

from django import template
from django.template import Context
from django.urls import reverse
from django.utils.html import format_html
from django.utils.http import urlencode

from seizu.core.storable import Json
from seizu.exposure.edges import INTERNET

register = template.Library()


@register.simple_tag
def asset_url(asset_id: str) -> str:
    # The access model's rows call the internet "anyone".
    return f"{reverse('asset')}?{urlencode({'id': INTERNET if asset_id == 'anyone' else asset_id})}"


@register.simple_tag(takes_context=True)
def asset_link(context: Context, asset_id: str, name: str) -> str:
    if not asset_id or "query:execute" not in context["held"]:
        return format_html("<bdi>{}</bdi>", name)
    return format_html('<a href="{}" dir="auto">{}</a>', asset_url(asset_id), name)


@register.filter
def in_words(name: str) -> str:
    return name.replace("_", " ")


@register.filter
def with_sources(steps: list[Json]) -> list[Json]:
    """Give every step a `from_id`, which only the first of a row has."""
    return [*steps[:1], *(step | {"from_id": before["to_id"]} for before, step in pairwise(steps))]
