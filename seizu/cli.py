"""The `seizu` command: `manage.py` under its installed name."""

import atexit
import gc
import io
import os
import sys

_DJANGO_COMMANDS_THAT_NEED_TABLES = {
    "changepassword",
    "clearsessions",
    "createsuperuser",
    "dumpdata",
    "loaddata",
    "shell",
}
_FOR_A_SERVER_ONLY = {"login", "logout"}
_FOR_A_SERVER_OR_HERE = {"ask", "export", "plugin", "seed"}


def _with_command_first(arguments: list[str]) -> list[str]:
    """Let `--api-url` stand before the command too."""
    option, equals, _ = "".join(arguments[:1]).partition("=")
    length = 1 if equals else 2
    if option != "--api-url" or len(arguments) <= length:
        return arguments
    return [arguments[length], *arguments[:length], *arguments[length + 1 :]]


def _choose_place(arguments: list[str]) -> None:
    """Tell the settings of a command for a server, before they would make a data folder."""
    from seizu.config import Config, config

    command, is_told = "".join(arguments[:1]), any(each.partition("=")[0] == "--api-url" for each in arguments)
    if command in _FOR_A_SERVER_ONLY | _FOR_A_SERVER_OR_HERE:
        Config.is_remote_command = command in _FOR_A_SERVER_ONLY or is_told or bool(config.SEIZU_API_URL)
    elif is_told:
        sys.exit(f"--api-url is for these commands: {', '.join(sorted(_FOR_A_SERVER_ONLY | _FOR_A_SERVER_OR_HERE))}.")
    elif config.SEIZU_API_URL and command.isalpha() and command != "help":
        print(f"Warning: `seizu {command}` ignores SEIZU_API_URL, and works on this machine's data.", file=sys.stderr)


def _print_as_utf8() -> None:
    """Make whatever any command prints encodable. The locale's encoding may lack most of what a model writes."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def main() -> None:
    _print_as_utf8()
    gc.set_threshold(10_000)  # At the default of 700, imports and bursts of turns keep the collector busy.
    atexit.register(gc.freeze)  # Or Python walks every object on its way out, which takes a quarter of a short command.
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "seizu.settings")
    import django
    from django.core.management import execute_from_command_line

    from seizu.config import stray_setting_warnings

    for warning in stray_setting_warnings(name for name, value in os.environ.items() if value):
        print(warning, file=sys.stderr)
    if sys.argv[1:] in (["version"], ["--version"]):
        from importlib.metadata import version

        print(version("seizu"))  # Django would give its own.
        return
    arguments = _with_command_first(sys.argv[1:])
    _choose_place(arguments)
    if _DJANGO_COMMANDS_THAT_NEED_TABLES.intersection(arguments[:1]):
        django.setup()
        from seizu.core.commands import prepare_database

        prepare_database()
    try:
        execute_from_command_line(["seizu", *arguments])
    except KeyboardInterrupt:
        sys.exit(130)
