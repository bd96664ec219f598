"""REST routes for plugins, beyond those that every resource has."""

from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from pydantic import BaseModel, create_model
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from plugins.skills import archive
from plugins.skills.archive import BadPackage
from plugins.skills.models import EDITS_CHOICES, Plugin, files_of
from plugins.skills.package import read_package
from plugins.skills.pinned import listed_skills
from plugins.skills.resource import (
    PLUGINS,
    PluginSkill,
    digest_at,
    publish,
    purge,
    set_skill_enabled,
    shown_skill,
    skill_of,
    stored_fields,
)
from plugins.skills.skillfile import Extras
from seizu.accounts.access import GuardedView, held_by
from seizu.core.rest import PageQuery, Pagination, Shape, Text
from seizu.core.storable import storable_text
from seizu.resources.api import ListQuery, ResourceView, response_schemas, routes

_WHOLE, _PAGE = response_schemas(PLUGINS)
_PUBLISHED = create_model("PublishedPlugin", __base__=_WHOLE, message=(str, ...))


class UploadQuery(Shape):
    name = Text(max_length=64, default="", help_text="For a package that has no manifest to name it.")
    folder = Text(max_length=255, default="", help_text="What to call the archive's folder, instead of its own name.")
    comment = Text(max_length=500, default="", help_text="Why, for the list of revisions.")
    edits = serializers.ChoiceField(
        EDITS_CHOICES,
        required=False,
        help_text="Whether to keep the skills that were edited in Seizu, or replace them.",
    )


class SkillSwitch(Shape):
    enabled = serializers.BooleanField()


class SkillWithBody(PluginSkill):
    body: str


class UsableSkill(Extras, defer_build=True):
    name: str
    description: str
    revision: int


class UsableSkills(BaseModel, defer_build=True):
    skills: list[UsableSkill]
    next_cursor: str | None


class PluginsView(ResourceView):
    resource = PLUGINS
    parser_classes = [MultiPartParser]

    @extend_schema(operation_id="plugins_list", parameters=[ListQuery], responses=_PAGE)
    def get(self, request: Request) -> Response:
        """List the installed plugins, with their revision and skills."""
        return Response(PLUGINS.listing(self.who, **ListQuery.read(request.query_params)))

    @extend_schema(
        operation_id="plugins_publish",
        parameters=[UploadQuery],
        request={"application/zip": OpenApiTypes.BINARY},
        responses={200: _PUBLISHED, 201: _PUBLISHED},
    )
    def post(self, request: Request) -> Response:
        """Publish a zip archive, sent as the body or as the one file of a form.

        200 if the plugin already has this content, 400 `bad_package`, or 409 `edited_skills` if the package changes a
        skill that was edited in Seizu and `edits` does not say which to keep.
        """
        query = UploadQuery.read(request.query_params)
        source = _uploaded(request)
        source.name = query["folder"] or source.name
        draft = read_package(source, query["name"])
        published = publish(self.who, draft, query["comment"], query.get("edits"))
        shown = PLUGINS.shown(published.plugin) | {"warnings": draft.contents.all_warnings, "message": str(published)}
        return Response(shown, 200 if published.effect == "unchanged" else 201)


def _uploaded(request: Request) -> archive.Source:
    if not request.content_type.startswith("multipart/"):
        return archive.from_zip(request.read(archive.MAX_ARCHIVE_BYTES + 1), "upload")
    files = [file for _, each in request.FILES.lists() for file in each]
    if len(files) != 1:
        raise BadPackage("Send one file: a .zip or a .skill.")
    return archive.from_zip(files[0].read(archive.MAX_ARCHIVE_BYTES + 1), files[0].name or "upload")


def zip_response(plugin: Plugin, revision: int) -> HttpResponse:
    headers = {"Content-Disposition": f'attachment; filename="{plugin.pk}-{revision}.zip"'}
    content = archive.to_zip(plugin.pk.replace("_", "-"), files_of(digest_at(plugin, revision)))
    return HttpResponse(content, content_type="application/zip", headers=headers)


class DownloadView(ResourceView):
    resource = PLUGINS

    @extend_schema(operation_id="plugins_download", responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, row_id: str, version: int) -> HttpResponse:
        """Download a revision as a zip archive."""
        return zip_response(PLUGINS.get(self.who, row_id), version)


class Purged(Shape):
    erased = serializers.IntegerField(help_text="How many revisions.")


class PurgeView(ResourceView):
    resource = PLUGINS

    def required_permission(self) -> str:
        return PLUGINS.permission("delete")

    @extend_schema(operation_id="plugins_purge", request=None, responses=Purged)
    def post(self, request: Request, row_id: str) -> Response:
        """Erase a plugin's earlier revisions for good, or all of them if it has been deleted."""
        return Response({"erased": purge(self.who, storable_text(row_id))})


class SkillView(ResourceView):
    resource = PLUGINS

    @extend_schema(operation_id="plugins_get_skill", responses=SkillWithBody)
    def get(self, request: Request, row_id: str, skill_id: str) -> Response:
        """Get a skill with its body."""
        return self._skill(PLUGINS.get(self.who, row_id), skill_id)

    @extend_schema(operation_id="plugins_turn_skill", request=SkillSwitch, responses=SkillWithBody)
    def put(self, request: Request, row_id: str, skill_id: str) -> Response:
        """Turn a skill on or off. The choice is kept across revisions."""
        enabled = SkillSwitch.read(request.data)["enabled"]
        return self._skill(set_skill_enabled(self.who, row_id, skill_id, enabled=enabled), skill_id)

    def _skill(self, plugin: Plugin, skill_id: str) -> Response:
        skill = skill_of(plugin.digest, skill_id)
        return Response(shown_skill(plugin, skill) | {"body": stored_fields(plugin.digest, skill)["body"]})


class UsableSkillsView(GuardedView):
    permission = "skills:render"

    @extend_schema(operation_id="skills_list", parameters=[PageQuery], responses=UsableSkills)
    def get(self, request: Request) -> Response:
        """List the skills that the requester can use in chat."""
        skills = [
            {"name": pin.card.id, "description": pin.card.description, "revision": pin.revision}
            | pin.skill().extras.model_dump(mode="json")
            | {"title": pin.skill().title}
            for pin in listed_skills(self.user.pk, held_by(request), "chat").pins
        ]
        pages = Pagination("skills")
        return pages.get_paginated_response(pages.paginate_queryset(skills, request))


urlpatterns = [
    path("skills", UsableSkillsView.as_view()),
    path("plugins", PluginsView.as_view()),
    *(route for route in routes(PLUGINS) if str(route.pattern) != "plugins"),
    path("plugins/<str:row_id>/versions/<int:version>/download", DownloadView.as_view()),
    path("plugins/<str:row_id>/purge", PurgeView.as_view()),
    path("plugins/<str:row_id>/skills/<str:skill_id>", SkillView.as_view()),
]
