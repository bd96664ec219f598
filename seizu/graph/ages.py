"""How old the data of each source and account is, by Cartography's own update tags and not by when it was imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from django.utils.timesince import timesince

from seizu.graph.describing import STALE_AFTER, seconds_of, shown_id, sources_of, title_of
from seizu.graph.schema import PROVIDERS, Group, Schema

_SPELLINGS = {name.lower(): name for name in PROVIDERS}


@dataclass(frozen=True)
class Age:
    name: str
    nodes: int
    newest: datetime | None
    lagging: datetime | None
    """The time of its oldest data, if later syncs have left that behind."""
    id: str = ""

    @property
    def is_stale(self) -> bool:
        return not self.newest or (datetime.now(UTC) - self.newest).total_seconds() > STALE_AFTER

    @property
    def ago(self) -> str:
        return timesince(self.newest, depth=1) if self.newest else ""


def _age(name: str, groups: Sequence[Group], account_id: str = "") -> Age:
    times = sorted(it for group in groups for tag in (group.oldest, group.newest) if (it := seconds_of(tag)))
    newest = datetime.fromtimestamp(times[-1], UTC) if times else None
    lagging = datetime.fromtimestamp(times[0], UTC) if times and times[-1] - times[0] > STALE_AFTER else None
    return Age(name, sum(group.count for group in groups), newest, lagging, account_id)


def of_sources(schema: Schema) -> list[Age]:
    return [_age(_SPELLINGS.get(name, name.capitalize()), kinds) for name, kinds in sources_of(schema).items()]


def of_accounts(schema: Schema) -> list[Age]:
    """List our accounts, the one that was synced longest ago first."""
    ages = [_age(title_of(it), it.holds, shown_id(it)) for it in schema.survey.accounts if not it.is_outside]
    return sorted(ages, key=lambda it: (it.newest.timestamp() if it.newest else 0, it.name))
