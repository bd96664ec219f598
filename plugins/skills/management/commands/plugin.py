"""`seizu plugin`. A package is always read on this machine, and then stored here or on a server."""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.template.defaultfilters import pluralize

from plugins.skills import archive
from plugins.skills.models import EDITS_CHOICES, EditedSkills, EditsChoice
from plugins.skills.package import Draft, read_package
from plugins.skills.resource import PLUGINS, publish, purge, set_skill_enabled
from plugins.skills.skillfile import id_for
from seizu.core.commands import RemoteCommand
from seizu.core.errors import NotFound, Problem
from seizu.core.remote import Server
from seizu.core.storable import Json, storable_text
from seizu.core.text import choose_among
from seizu.resources import changes
from seizu.resources.registry import THE_OPERATOR


class _Here:
    def page(self, cursor: str) -> Json:
        return PLUGINS.listing(THE_OPERATOR, cursor=cursor)

    def publish(self, draft: Draft, folder: str, name: str, choice: EditsChoice | None) -> str:
        return str(publish(THE_OPERATOR, draft, choice=choice))

    def switch(self, plugin_id: str, skill_id: str | None, *, enabled: bool) -> None:
        if skill_id is None:
            changes.update(PLUGINS, THE_OPERATOR, plugin_id, {"enabled": enabled})
        else:
            set_skill_enabled(THE_OPERATOR, plugin_id, skill_id, enabled=enabled)

    def purge(self, plugin_id: str) -> int:
        return purge(THE_OPERATOR, plugin_id)


class _OnServer:
    def __init__(self, server: Server) -> None:
        self._call = server.call

    def page(self, cursor: str) -> Json:
        return self._call("GET", "/plugins", params={"cursor": cursor} if cursor else {})

    def publish(self, draft: Draft, folder: str, name: str, choice: EditsChoice | None) -> str:
        given = {"folder": folder, "name": name, "edits": choice}
        query = {key: storable_text(value) for key, value in given.items() if value}
        content, headers = archive.to_zip("package", draft.files), {"Content-Type": "application/zip"}
        return str(self._call("POST", "/plugins", params=query, content=content, headers=headers)["message"])

    def switch(self, plugin_id: str, skill_id: str | None, *, enabled: bool) -> None:
        if skill_id is None:
            self._call("PATCH", f"/plugins/{plugin_id}", json={"enabled": enabled})
        else:
            self._call("PUT", f"/plugins/{plugin_id}/skills/{skill_id}", json={"enabled": enabled})

    def purge(self, plugin_id: str) -> int:
        return int(self._call("POST", f"/plugins/{plugin_id}/purge")["erased"])


class Command(RemoteCommand):
    help = "Install, check, list, switch and purge packages of skills."

    def add_arguments(self, parser: ArgumentParser) -> None:
        actions = parser.add_subparsers(dest="action", required=True)
        for action, about in (("install", "publish a package"), ("validate", "read a package, and store nothing")):
            reading = actions.add_parser(action, help=about)
            reading.add_argument("path", type=Path, help="a folder, a .zip or a .skill")
            reading.add_argument("--name", default="", help="for a package that has no manifest to name it")
            if action == "install":
                reading.add_argument("--edits", choices=EDITS_CHOICES, help="for skills that were edited in Seizu")
        actions.add_parser("list", help="show each plugin and its skills")
        for action in ("enable", "disable"):
            switch = actions.add_parser(action, help=f"{action} a plugin or one skill")
            switch.add_argument("id", help="PLUGIN, or PLUGIN__SKILL")
        purge = actions.add_parser("purge", help="erase a plugin's earlier revisions, or all if it has been deleted")
        purge.add_argument("id", help="PLUGIN")

    def execute(self, *args: Any, **options: Any) -> str | None:
        self.needs_database = options["action"] != "validate"
        return super().execute(*args, **options)

    def handle(self, server: Server | None, action: str, **options: Any) -> None:
        self._store = _OnServer(server) if server else _Here()
        if action == "install":
            self._install(options["path"], options["name"], options["edits"])
        elif action == "validate":
            self._describe(self._read(archive.from_path(options["path"]), options["name"]))
        elif action == "list":
            self._list()
        elif action == "purge":
            count = self._store.purge(id_for(options["id"]))
            self.stdout.write(f"Erased {count} revision{pluralize(count)} of {options['id']}.")
        else:
            self._switch(options["id"], enabled=action == "enable")

    def _read(self, source: archive.Source, name: str) -> Draft:
        draft = read_package(source, name)
        for warning in draft.contents.all_warnings:
            self.stderr.write(f"Warning: {warning}")
        return draft

    def _install(self, path: Path, name: str, choice: EditsChoice | None) -> None:
        source = archive.from_path(path)
        try:
            self.stdout.write(self._store.publish(self._read(source, name), source.name, name, choice))
        except Problem as problem:
            advice = "Add --edits keep, for Seizu's, or --edits replace."
            raise Problem(problem.message.replace(EditedSkills.advice, advice)) from None

    def _describe(self, draft: Draft) -> None:
        self.stdout.write(f"{draft.contents.id} can be installed.")
        for skill in draft.contents.skills.values():
            self.stdout.write(f"  {draft.contents.id}__{skill.id}")

    def _installed(self) -> list[Json]:
        pages = [self._store.page("")]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(self._store.page(cursor))
        return [plugin for page in pages for plugin in page["plugins"]]

    def _list(self) -> None:
        for plugin in self._installed():
            plugin_id, state = plugin["plugin_id"], _on(plugin["enabled"])
            self.stdout.write(f"{plugin_id}  revision {plugin['revision']}  {plugin['digest'][:12]}  {state}")
            for skill in plugin["skills"]:
                self.stdout.write(f"  {plugin_id}__{skill['skill_id']}  {_on(skill['enabled'])}")

    def _switch(self, name: str, *, enabled: bool) -> None:
        plugin_name, is_skill, skill_name = name.partition("__")
        plugin_id, known = id_for(plugin_name), [plugin["plugin_id"] for plugin in self._installed()]
        if plugin_id not in known:
            raise NotFound(f"There is no plugin {plugin_name!r}. {choose_among(plugin_id, known)}")
        self._store.switch(plugin_id, id_for(skill_name) if is_skill else None, enabled=enabled)
        self.stdout.write(f"{name} is {_on(enabled)}.")


def _on(enabled: bool) -> str:
    return "on" if enabled else "off"
