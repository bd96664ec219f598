"""Every tool that exists. What a caller is shown is a convenience: the gate does the checking.

Looking a tool up may read the database, so do it from a thread.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping

from plugins.tool import Discovered, Tool
from seizu.accounts.audit import Source
from seizu.config import config


class _StoredTools:
    """Tools that rows define. Each process builds them again when the stamp has changed."""

    def __init__(self, stamp: Callable[[], Hashable], load: Callable[[], Iterable[Tool]]) -> None:
        self._stamp, self._load = stamp, load
        self._cached: tuple[Hashable, dict[str, Tool]] = (object(), {})

    def tools(self) -> dict[str, Tool]:
        # The stamp is read first, so an edit that lands in between is loaded twice rather than missed.
        stamp, cached = self._stamp(), self._cached
        if stamp != cached[0]:
            cached = self._cached = (stamp, {tool.name: tool for tool in self._load()})
        return cached[1]


_built_in: dict[str, Tool] = {}
_stored: list[_StoredTools] = []


def register(*tools: Tool) -> None:
    _built_in.update((tool.name, tool) for tool in tools)


def unregister(*tools: Tool) -> None:
    for tool in tools:
        del _built_in[tool.name]


def register_source(stamp: Callable[[], Hashable], load: Callable[[], Iterable[Tool]]) -> None:
    """Add tools that are kept in the database. `stamp` is one cheap query whose result every edit changes."""
    _stored.append(_StoredTools(stamp, load))


def built_in() -> list[Tool]:
    """List the tools that code defines. A stored tool never takes the place of one."""
    return list(_built_in.values())


def find(name: str, source: Source, external: Discovered | None = None) -> Tool | None:
    external = external or Discovered()
    tool = _built_in.get(name) or external.tools.get(name) or external.unoffered.get(name) or _every_tool().get(name)
    return tool if tool and _is_offered(tool, source) else None


def available(held: frozenset[str], source: Source) -> list[Tool]:
    """List the tools that these permissions reach, in an order that never varies."""
    return permitted(_every_tool(), held, source)


def permitted(by_name: Mapping[str, Tool], held: frozenset[str], source: Source) -> list[Tool]:
    tools = (tool for _, tool in sorted(by_name.items()))
    return [tool for tool in tools if _is_offered(tool, source) and needed_for(tool, source) <= held]


def needed_for(tool: Tool, source: Source) -> set[str]:
    """Return the permissions that a call from this source needs."""
    needed = {tool.permission, *tool.also_needs}
    if source == "chat":
        needed.add("chat:skills:call" if tool.permission == "skills:render" else "chat:tools:call")
    return needed


def _every_tool() -> dict[str, Tool]:
    return {name: tool for stored in _stored for name, tool in stored.tools().items()} | _built_in


def _is_offered(tool: Tool, source: Source) -> bool:
    if not tool.declares_effects:
        return False
    if source != "mcp":
        return True
    families = config.MCP_ENABLED_BUILTINS
    return tool.over_mcp and (not families or tool.name not in _built_in or tool.family in families)


def check_mcp_families() -> None:
    """Stop start-up if MCP_ENABLED_BUILTINS names a family that does not exist."""
    families = sorted({tool.family for tool in _built_in.values() if tool.over_mcp})
    unknown = [name for name in config.MCP_ENABLED_BUILTINS if name not in families]
    if unknown and config.MCP_ENABLED_BUILTINS != ("none",):
        raise SystemExit(
            f"Bad setting. MCP_ENABLED_BUILTINS: there is no family of tools named {unknown[0]}. "
            f"Give none alone, or some of {', '.join(families)}."
        )
