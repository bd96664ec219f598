"""Roles as a resource, and what rests on them: the list of users, and the use of credentials."""

from collections.abc import Iterable
from typing import Annotated, NamedTuple, Self

from django.contrib.admin.utils import NestedObjects
from django.contrib.auth.models import Group, Permission
from django.db.models import Model
from guardian.models import GroupObjectPermission
from pydantic import AfterValidator, model_validator

from seizu.accounts.audit import audit
from seizu.accounts.models import User
from seizu.accounts.roles import (
    BUILT_IN_ROLES,
    PERMISSIONS,
    check_may_grant,
    check_may_name_role,
    permissions_in,
    require,
)
from seizu.config import config
from seizu.core.errors import Conflict, Forbidden
from seizu.core.rest import PAGE_SIZE, page_of
from seizu.core.storable import Json, storable_text
from seizu.core.text import choose_among
from seizu.resources import changes
from seizu.resources.models import Role
from seizu.resources.registry import THE_SYSTEM, Resource, Who, register
from seizu.resources.spec import Description, Fault, Name, Spec


def _permission(name: str) -> str:
    if name not in PERMISSIONS:
        raise Fault(f"There is no permission named {name[:80]!r}. {choose_among(name, sorted(PERMISSIONS))}")
    return name


class RoleFields(Spec):
    name: Name
    description: Description = ""
    permissions: list[Annotated[str, AfterValidator(_permission)]] = []
    """Such as chat:use or reports:read. Only a superuser may add one that they lack."""

    @model_validator(mode="after")
    def _settle(self) -> Self:
        self.permissions = sorted(set(self.permissions))
        return self


def _is_as_shipped(role: Role) -> bool:
    return not role.description and frozenset(role.permissions) == BUILT_IN_ROLES.get(role.name)


def _dependents(role: Role) -> list[Model]:
    """Find what the database would delete with the role, such as its spend caps and the chats' shares with it."""
    collector = NestedObjects(using="default")
    collector.collect([role.group])
    rows = [row for collected in collector.data.values() for row in collected]
    return sorted((row for row in rows if not isinstance(row, Group | Role) and not row._meta.auto_created), key=str)


class Roles(Resource[Role, RoleFields]):
    name, noun = "roles", "role"
    about = "named sets of permissions."
    model, spec = Role, RoleFields
    listed = ("name", "description")
    audited = ("permissions",)

    def check(self, who: Who, row: Role, spec: RoleFields) -> None:
        if row.name in BUILT_IN_ROLES and spec.name != row.name:
            raise Fault("A built-in role keeps its name. Create another role instead.", "name")
        if row.version and Group.objects.filter(name=spec.name).exclude(pk=row.group_id).exists():
            raise Fault("A group has this name. Choose another.", "name")
        if not row.version or spec.name != row.name:
            check_may_name_role(who.held, spec.permissions)
        check_may_grant(who.held, set(spec.permissions) - set(row.permissions))

    def before_delete(self, who: Who, row: Role) -> None:
        if row.name in BUILT_IN_ROLES:
            raise Conflict("A built-in role cannot be deleted. Change its permissions instead.", code="built_in_role")
        if members := User.objects.filter(groups=row.group_id).count():
            raise Conflict(f"This role has users ({members}). Give them another role first.", code="role_in_use")
        if limit := GroupObjectPermission.objects.filter(group=row.group_id).first():
            message = f"“{limit.content_object}” is limited to this role. Change that limit first."
            raise Conflict(message, code="role_in_use")
        if config.OIDC_ISSUER and row.name == config.RBAC_DEFAULT_ROLE:
            raise Conflict("RBAC_DEFAULT_ROLE names this role. Change that setting first.", code="role_in_use")
        for dependent in _dependents(row):
            noun = str(dependent._meta.verbose_name).replace(" ", "_")
            audit(who.actor, f"{noun}.delete", str(dependent), with_role=row.name)

    def deleted_with(self, row: Role) -> list[str]:
        return [f"{dependent._meta.verbose_name} “{dependent}”" for dependent in _dependents(row)]

    def consequence(self, row: Role) -> str:
        return f"It grants {', '.join(row.permissions) or 'nothing'}."

    def write(self, row: Role, fields: Json) -> None:
        super().write(row, fields)
        if not row.version:
            row.group, _ = Group.objects.get_or_create(name=row.name)

    def after_save(self, who: Who, row: Role, spec: RoleFields) -> None:
        Group.objects.filter(pk=row.group_id).update(name=row.name)
        row.group.permissions.set(Permission.objects.filter(codename__in=row.permissions))

    def in_export_order(self) -> list[Role]:
        """Written out, an untouched built-in role would take a later release's new permissions away again."""
        return [role for role in super().in_export_order() if not _is_as_shipped(role)]


ROLES = register(Roles())


def follow_groups() -> None:
    """Give each group its role, and record the permissions that an upgrade has added."""
    if not changes.is_migrated(Role):
        return
    roles = {role.group_id: role for role in Role.objects.all()}
    for group in Group.objects.order_by("pk"):
        fields = {"name": group.name, "permissions": sorted(permissions_in([group]))}
        if role := roles.get(group.pk):
            changes.update(ROLES, THE_SYSTEM, role.pk, fields | {"comment": "Changed by an upgrade."})
        else:
            changes.create(ROLES, THE_SYSTEM, fields)


def list_users(who: Who, limit: int = PAGE_SIZE, cursor: str = "", q: str = "") -> Json:
    """List users, who are changed in the admin and on the command line only."""
    require(who.held, "users:read")
    users = User.objects.filter(username__icontains=storable_text(q))
    page, next_cursor = page_of(users.prefetch_related("groups").order_by("pk"), limit, cursor)
    return {"users": [_shown_user(user) for user in page], "next_cursor": next_cursor}


def _shown_user(user: User) -> Json:
    return {
        "user_id": str(user.pk),
        "username": user.username,
        "name": user.get_full_name(),
        "roles": sorted(role.name for role in user.groups.all()),
        "is_active": user.is_active,
        "is_superuser": user.is_superuser,
    }


class CredentialUse(NamedTuple):
    credential: str
    """Its name, and never its value."""
    place: str
    terms: str = ""
    """Whatever else decides what it is used for there."""


def is_superuser(who: Who) -> bool:
    """Count the operator at the command line as one."""
    return who.user_id is None or User.objects.filter(pk=who.user_id, is_superuser=True).exists()


def check_credential_uses(who: Who, wanted: Iterable[CredentialUse], stored: Iterable[CredentialUse]) -> None:
    """Refuse a use that no row has at present, unless a superuser asks. Old versions do not count."""
    if (new := set(wanted).difference(stored)) and not is_superuser(who):
        use = min(new)
        raise Forbidden(
            "Only a superuser, or `seizu seed` on the server itself, may use a stored credential in a new place or "
            f"way. This would use {use.credential} for {use.place}."
        )
