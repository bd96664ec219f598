"""Managing plugins: the resource, every change to a package or to one of its skills, and their entries in a file."""

import base64
import binascii
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from django.template.defaultfilters import pluralize
from pydantic import Field

from plugins.skills.archive import BadPackage, Files, Source, from_path, from_zip, to_zip
from plugins.skills.models import (
    EditsChoice,
    Package,
    Plugin,
    contents_of,
    discard_packages,
    draft_of,
    edits_note,
    edits_of,
    file_of,
    files_of,
    store_edit,
    store_package,
    store_upload,
)
from plugins.skills.package import (
    MAX_SKILLS,
    Draft,
    SkillFields,
    new_package,
    read_package,
    shipped_package,
    skill_fields,
    with_skill,
    without_skill,
)
from plugins.skills.skillfile import MAX_ID, Extras, Parameter, Skill, id_for, portable_name
from seizu.accounts.audit import audit
from seizu.accounts.roles import require
from seizu.core.errors import NotFound
from seizu.core.storable import Json, storable_text
from seizu.core.text import choose_among
from seizu.resources import changes
from seizu.resources.registry import THE_SYSTEM, Attachment, Beside, Keys, Resource, Who, register
from seizu.resources.spec import Fault, Invalid, Spec, parse

_SHIPPED = "Shipped with Seizu."
_MAX_INLINE_BYTES = 2**19


class PluginFields(Spec):
    digest: str
    """The package in use. Publishing and restoring set it."""
    enabled: bool = True
    skills_off: list[str] = []
    """The ids of the skills that are turned off. One stays here while a revision lacks its skill."""
    groups: list[str] = []
    """The roles that may use its skills. With none, all may."""


class PluginSkill(Extras, defer_build=True):
    skill_id: str
    name: str
    description: str
    enabled: bool
    allowed_tools: list[str]
    warnings: list[str]


def shown_skill(row: Plugin, skill: Skill) -> Json:
    return {
        "skill_id": skill.id,
        "name": skill.name,
        "description": skill.description,
        "enabled": skill.id not in row.skills_off,
        "allowed_tools": skill.allowed_tools,
        **skill.extras.model_dump(mode="json"),
        "warnings": skill.warnings,
    }


class Plugins(Resource[Plugin, PluginFields]):
    name, noun = "plugins", "plugin"
    about = "packages of skills."
    model, spec = Plugin, PluginFields
    listed = ("name", "description", "enabled", "revision", "digest", "skills")
    fact_types = {"name": str, "description": str, "revision": int, "skills": list[PluginSkill]}
    fact_types |= {"edited_skills": list[str], "warnings": list[str]}
    state = ("enabled", "skills_off", "groups")
    audited = ("digest",)
    unique_names = False
    has_tools = has_routes = False
    seed_after = ("roles",)
    older_sections = ("skillsets",)

    def permission(self, verb: str) -> str:
        return f"skills:{verb}"

    def check(self, who: Who, row: Plugin, spec: PluginFields) -> None:
        if not Package.objects.filter(pk=spec.digest).exists():
            raise Fault("No package has this digest. Publish the package instead.", "digest")
        if row.version and contents_of(spec.digest).id != row.pk:
            raise Fault("This package belongs to another plugin.", "digest")
        spec.skills_off, spec.groups = sorted(set(spec.skills_off)), sorted(set(spec.groups))

    def write(self, row: Plugin, fields: Json) -> None:
        contents = contents_of(fields["digest"])
        row.pk, row.name = contents.id, contents.name
        super().write(row, fields)

    def facts(self, row: Plugin) -> Json:
        contents = contents_of(row.digest)
        return {
            "name": row.name,
            "description": contents.description,
            "revision": row.version,
            "skills": [shown_skill(row, skill) for skill in contents.skills.values()],
            "edited_skills": sorted(edits_of(row.digest)),
            "warnings": contents.all_warnings,
        }

    def warnings(self, row: Plugin) -> list[str]:
        warnings = contents_of(row.digest).all_warnings
        return [*warnings, note] if (note := edits_note(row.digest)) else warnings

    def from_older_section(self, key: str, entry: Json) -> Json:
        return _skillset_as_plugin(key, parse(_Skillset, entry))

    def with_files(self, key: str, entry: Json, beside: Beside) -> Json:
        """Store the entry's package. A choice that the entry does not state stays as the operator left it."""
        stated = parse(_PluginEntry, entry)
        digest = _package_of(stated, str(key), beside)
        contents = contents_of(digest)
        known = sorted({*contents.skills, *edits_of(digest)})
        installed = Plugin.objects.filter(pk=contents.id).first()
        is_on = dict.fromkeys(installed.skills_off if installed else (), False)
        for name, enabled in stated.skills.items():
            if id_for(name) not in known:
                raise Fault(f"The package has no such skill. {choose_among(name, known)}", "skills", name)
            is_on[id_for(name)] = enabled
        choices = stated.model_dump(include={"enabled", "groups"}, exclude_none=True)
        return {"digest": digest, "skills_off": [skill_id for skill_id, on in is_on.items() if not on], **choices}

    def attachments(self, entry: Json, folder: Path) -> dict[str, Attachment]:
        """Files that are no package stay on this machine."""
        try:
            stated = parse(_PluginEntry, entry)
        except Invalid:
            return {}  # Seeding names the line.
        if not stated.source:
            return {}
        try:
            source = from_path(folder / stated.source)
            read_package(source, stated.name)
        except BadPackage as fault:
            return {stated.source: Attachment(error=fault.message, exists=_is_there(folder, stated.source))}
        packed = base64.b64encode(to_zip("package", source.files)).decode()
        return {stated.source: Attachment(zip=packed, name=storable_text(source.name), warnings=source.warnings)}

    def match(self, key: str, fields: Json) -> Plugin | None:
        return Plugin.objects.filter(pk=contents_of(fields["digest"]).id).first()

    def to_file(self, fields: Json, keys: Keys) -> Json:
        contents = contents_of(fields["digest"])
        skills = {skill_id: skill_id not in fields["skills_off"] for skill_id in contents.skills}
        choices = {"enabled": fields["enabled"], "groups": fields["groups"], "skills": skills}
        return {"name": contents.name, **choices, **_package_in_a_file(fields["digest"])}


PLUGINS = register(Plugins())


@dataclass(frozen=True)
class Published:
    plugin: Plugin
    effect: Literal["installed", "updated", "unchanged"]

    def __str__(self) -> str:
        plugin, count = self.plugin, len(contents_of(self.plugin.digest).skills)
        state = f"revision {plugin.version}, with {count} skill{pluralize(count)}"
        if self.effect == "unchanged":
            outcome = f"{plugin.pk} already has this content, as {state}."
        else:
            outcome = f"{self.effect.title()} {plugin.pk}: {state}.{'' if plugin.enabled else ' It is turned off.'}"
        return f"{outcome} {edits_note(plugin.digest)}".strip()


@changes.changing()
def publish(who: Who, draft: Draft, comment: str = "", choice: EditsChoice | None = None) -> Published:
    require(who.held, PLUGINS.permission("write"))
    return _put_in_use(who, store_upload(draft, choice), comment)


def install_shipped_plugin() -> None:
    """Publish Seizu's own skills. A release replaces them only while nobody has edited, restored or deleted them."""
    if not changes.is_migrated(Plugin):
        return
    draft = shipped_package()
    last = Plugin.history.filter(id=draft.contents.id).order_by("-history_id").first()
    if last is None or (last.history_type != "-" and last.history_change_reason == _SHIPPED):
        publish(THE_SYSTEM, draft, _SHIPPED)


def _put_in_use(who: Who, digest: str, comment: str) -> Published:
    body = {"digest": digest, "comment": comment}
    if not (before := Plugin.objects.filter(pk=contents_of(digest).id).first()):
        return Published(changes.create(PLUGINS, who, body), "installed")
    plugin = changes.update(PLUGINS, who, before.pk, body, verb="publish")
    return Published(plugin, "unchanged" if plugin.version == before.version else "updated")


def skill_of(digest: str, skill_id: str) -> Skill:
    skills = contents_of(digest).skills
    if skill_id not in skills:
        raise NotFound(f"This plugin has no skill with this skill_id. {choose_among(skill_id, skills)}")
    return skills[skill_id]


def stored_fields(digest: str, skill: Skill) -> Json:
    return skill_fields(skill, file_of(digest, skill.path) or b"")


def digest_at(plugin: Plugin, revision: int) -> str:
    return str(PLUGINS.record(THE_SYSTEM, plugin, revision).digest)


@changes.changing()
def set_skill_enabled(who: Who, plugin_id: str, skill_id: str, *, enabled: bool) -> Plugin:
    plugin = PLUGINS.get(who, plugin_id, "write")
    others = set(plugin.skills_off) - {skill_of(plugin.digest, skill_id).id}
    return changes.update(PLUGINS, who, plugin.pk, {"skills_off": sorted(others if enabled else {*others, skill_id})})


@changes.changing()
def create_skill(who: Who, plugin_name: str, name: str, body: Json) -> Plugin:
    """Add a skill, and its plugin too if there is none of that name."""
    require(who.held, PLUGINS.permission("write"))
    for field, text in (("plugin_id", plugin_name), ("name", name)):
        if not any(map(str.isalnum, text)) or len(text) > MAX_ID:
            raise Invalid(Fault(f"Use up to {MAX_ID} letters, digits and hyphens.", field))
    fields, note = changes.split_note(body)
    plugin, name = Plugin.objects.filter(pk=id_for(plugin_name)).first(), portable_name(name)
    files = files_of(plugin.digest) if plugin else new_package(plugin_name)
    path = f"skills/{name}/SKILL.md"
    if path in files or (plugin and id_for(name) in contents_of(plugin.digest).skills):
        raise changes.NameTaken(Fault("The plugin has a skill of this name. Choose another.", "name"))
    package_name = plugin.name if plugin else portable_name(plugin_name)
    files = with_skill(files, package_name, name, path, parse(SkillFields, fields))
    return _republish(who, package_name, files, id_for(name), note.comment or f"Added {name}.", path)


@changes.changing()
def update_skill(who: Who, plugin_id: str, skill_id: str, body: Json) -> Plugin:
    """Change the fields that are given."""
    plugin, (given, note) = PLUGINS.get(who, plugin_id, "write"), changes.split_note(body)
    changes.expect_version(PLUGINS, plugin, note.expected_version)
    skill = skill_of(plugin.digest, skill_id)
    before = stored_fields(plugin.digest, skill)
    if not given:
        return plugin
    fields = parse(SkillFields, before | given)
    if fields.model_dump(mode="json") == before:
        return plugin
    files = with_skill(files_of(plugin.digest), plugin.name, skill.name, skill.path, fields)
    return _republish(who, plugin.name, files, skill.id, note.comment or f"Changed {skill.name}.", skill.path)


@changes.changing()
def delete_skill(who: Who, plugin_id: str, skill_id: str) -> Plugin:
    plugin = PLUGINS.get(who, plugin_id, "delete")
    skill = skill_of(plugin.digest, skill_id)
    files = without_skill(files_of(plugin.digest), skill, contents_of(plugin.digest))
    return _republish(who, plugin.name, files, skill.id, f"Removed {skill.name}.")


@changes.changing()
def purge(who: Who, plugin_id: str) -> int:
    """Forget every revision but the one in use, and return how many. The last record of a deletion stays.

    A running turn that began with one can no longer read it. Backups and chats that loaded a skill keep its text.
    """
    require(who.held, PLUGINS.permission("delete"))
    records = Plugin.history.filter(id=plugin_id)
    latest = records.order_by("-history_id").first()
    if latest is None:
        known = set(Plugin.history.values_list("id", flat=True))
        raise NotFound(f"There has never been a plugin {plugin_id!r}. {choose_among(plugin_id, sorted(known))}")
    digests = set(records.values_list("digest", flat=True))
    earlier = records.exclude(history_id=latest.history_id)
    count: int = earlier.exclude(history_type="-").count()
    earlier.delete()
    discard_packages(digests - set(Plugin.objects.filter(pk=plugin_id).values_list("digest", flat=True)))
    audit(who.actor, "plugin.purge", latest.name, id=plugin_id, revisions=count)
    return count


def _republish(who: Who, name: str, files: Files, skill_id: str, comment: str, written: str = "") -> Plugin:
    draft = read_package(Source(name, files), name)
    if written and all(skill.path != written for skill in draft.contents.skills.values()):
        raise BadPackage(" ".join(warning for warning in draft.contents.warnings if warning.startswith(written)))
    return _put_in_use(who, store_edit(draft, skill_id), comment).plugin


# Entries of a configuration file.


class _PluginEntry(Spec):
    name: str = ""
    source: str = ""
    files: dict[str, str] = {}
    base64_files: dict[str, str] = {}
    digest: str = ""
    enabled: bool | None = None
    skills: dict[str, bool] = {}
    groups: list[str] | None = None
    edits: EditsChoice | None = None


def _package_of(entry: _PluginEntry, key: str, beside: Beside) -> str:
    if entry.source and (entry.files or entry.base64_files):
        raise Fault("Give either a source or files.", "source")
    if entry.files or entry.base64_files:
        return store_upload(read_package(Source(entry.name or key, _inline_files(entry)), entry.name), entry.edits)
    is_there = entry.source and _is_there(beside, entry.source)
    if entry.digest and not is_there and Package.objects.filter(pk=entry.digest).exists():
        return store_upload(draft_of(entry.digest), entry.edits)
    if entry.source:
        return store_upload(read_package(_source_at(beside, entry.source), entry.name), entry.edits)
    if installed := Plugin.objects.filter(pk=id_for(entry.name or key)).first():
        return installed.digest
    if id_for(entry.name or key) == shipped_package().contents.id:
        return store_package(shipped_package())
    raise Fault("No such plugin is installed. Give the path of its folder or archive.", "source")


def _is_there(beside: Beside, name: str) -> bool:
    return (beside / name).exists() if isinstance(beside, Path) else name in beside and beside[name].exists


def _source_at(beside: Beside, name: str) -> Source:
    if isinstance(beside, Path):
        return from_path(beside / name)
    if name not in beside:
        raise Fault("Its files were not sent. Put them in `packages`, or give `files` instead.", "source")
    sent = beside[name]
    if sent.error:
        raise BadPackage(sent.error)
    try:
        source = from_zip(base64.b64decode(sent.zip, validate=True), name)
    except ValueError:
        raise Fault("Its `zip` in `packages` is not base64.", "source") from None
    return Source(sent.name or source.name, source.files, [*sent.warnings, *source.warnings])


def _inline_files(entry: _PluginEntry) -> Files:
    files = {path: text.encode() for path, text in entry.files.items()}
    for path, text in entry.base64_files.items():
        try:
            files[path] = base64.b64decode("".join(text.split()), validate=True)
        except (binascii.Error, ValueError):
            raise Fault("This is not base64.", "base64_files", path) from None
    return files


def _package_in_a_file(digest: str) -> Json:
    if digest == shipped_package().digest:
        return {}
    files = files_of(digest)
    if sum(len(path) + len(content) for path, content in files.items()) > _MAX_INLINE_BYTES:
        return {"source": f"{contents_of(digest).id}.zip", "digest": digest}
    texts = {path: text for path, it in files.items() if (text := it.decode(errors="ignore")).encode() == it}
    texts = {path: text for path, text in texts.items() if "\0" not in text}
    others = {path: base64.b64encode(content).decode() for path, content in files.items() if path not in texts}
    return {"files": texts} | ({"base64_files": others} if others else {})


class _OlderSkill(Spec):
    name: str = ""
    description: str = ""
    template: str
    parameters: list[Parameter] = []
    triggers: list[str] = []
    tools_required: list[str] = []
    enabled: bool | None = None


class _Skillset(Spec):
    name: str = ""
    description: str = ""
    enabled: bool | None = None
    skills: dict[str, _OlderSkill] = Field({}, max_length=MAX_SKILLS)
    edits: EditsChoice | None = None


def _skillset_as_plugin(key: str, skillset: _Skillset) -> Json:
    """Rewrite an entry of the older section `skillsets` as an entry of `plugins`."""
    package_name = portable_name(str(key))
    files = new_package(package_name, skillset.description or skillset.name)
    for skill_key, skill in skillset.skills.items():
        name = portable_name(skill_key)
        if (path := f"skills/{name}/SKILL.md") in files:
            raise Fault(f"Another skill has the id {id_for(name)} too. Rename one.", "skills", skill_key)
        fields = skill.model_dump(include={"parameters", "triggers"}) | {"title": skill.name, "body": skill.template}
        fields |= {"description": skill.description or skill.name or skill_key, "tools": skill.tools_required}
        try:
            files = with_skill(files, package_name, name, path, parse(SkillFields, fields))
        except Invalid as invalid:
            (first, *rest), older = invalid.faults[0].path or ("body",), {"title": "name", "body": "template"}
            raise Fault(invalid.faults[0].message, "skills", skill_key, older.get(str(first), first), *rest) from None
    return {
        "name": package_name,
        "files": {path: content.decode() for path, content in files.items()},
        "skills": {name: skill.enabled for name, skill in skillset.skills.items() if skill.enabled is not None},
        **skillset.model_dump(include={"enabled", "edits"}),
    }
