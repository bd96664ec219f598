"""The admin's pages for users, identities, tokens, the audit log and feedback. None shows a conversation."""

import json
from importlib import import_module
from typing import Any

from django import forms
from django.apps import apps
from django.contrib import admin
from django.contrib.auth import admin as auth_admin
from django.contrib.auth.models import Group
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html
from django.utils.text import Truncator

from chat.models import Feedback
from plugins.external.proxies import mapped_user_fields
from seizu.accounts import tokens
from seizu.accounts.access import held_by, signed_in_user
from seizu.accounts.admin import AuditedAdmin, ReadOnlyAdmin, admin_actor, export_json_lines
from seizu.accounts.audit import audit
from seizu.accounts.lapse import signs_in_by_provider
from seizu.accounts.models import ApiToken, AuditEvent, Identity, User
from seizu.accounts.roles import check_may_grant, permissions_in
from seizu.core.errors import Forbidden

admin.site.unregister(Group)  # Roles are a managed resource.
# These libraries' pages make changes that no audit row records, such as turning retention off or running any task.
for library in apps.get_app_configs():
    if library.name in ("allauth.account", "allauth.socialaccount", "django_celery_beat", "oauth2_provider"):
        import_module(f"{library.name}.admin")
        admin.site.unregister([model for model in library.get_models() if admin.site.is_registered(model)])


@admin.register(User)
class UserAdmin(AuditedAdmin, auth_admin.UserAdmin[User]):
    """Users are deactivated rather than deleted, so that their history and spend keep an owner."""

    resource, noun = "users", "user"
    list_display = ["username", "email", "roles", "is_active", "is_superuser", "last_login"]
    list_filter = ["is_active", "is_superuser", "groups"]
    fieldsets = [
        (None, {"fields": ["username", "password", "first_name", "last_name", "email"]}),
        ("Access", {"fields": ["is_active", "is_superuser", "groups"]}),
    ]
    filter_horizontal = []

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "is_active":
            kwargs["help_text"] = "Clearing this stops their work, and ends their sessions and tokens for good."
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def formfield_for_manytomany(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        kwargs |= {"label": "Roles", "help_text": "", "widget": forms.CheckboxSelectMultiple}
        return super().formfield_for_manytomany(db_field, request, **kwargs)

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return super().get_queryset(request).prefetch_related("groups")

    def roles(self, user: User) -> str:
        return ", ".join(role.name for role in user.groups.all())

    def may(self, request: HttpRequest, verb: str, obj: Any = None) -> bool:
        outranked = obj is not None and obj.is_superuser and not signed_in_user(request).is_superuser
        return verb != "delete" and not (verb == "write" and outranked) and super().may(request, verb, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        """Whoever sets a field by which an external server knows users can act as anyone there."""
        return [] if signed_in_user(request).is_superuser else sorted({"is_superuser", *mapped_user_fields()})

    def has_add_permission(self, request: HttpRequest) -> bool:
        return super().has_add_permission(request) and "username" not in self.get_readonly_fields(request)

    def get_form(self, request: HttpRequest, obj: Any = None, change: bool = False, **kwargs: Any) -> Any:
        class Form(super().get_form(request, obj, change=change, **kwargs)):  # type: ignore[misc]
            def clean_groups(self) -> QuerySet[Group]:
                roles: QuerySet[Group] = self.cleaned_data["groups"]
                # Activating a user gives them every one of their roles anew.
                is_activated = self.cleaned_data["is_active"] and not obj.is_active
                added = roles if is_activated else set(roles) - set(obj.groups.all())
                try:
                    check_may_grant(held_by(request), permissions_in(added))
                except Forbidden as refusal:
                    raise forms.ValidationError(refusal.message) from None
                return roles

        return Form

    def save_model(self, request: HttpRequest, obj: User, form: Any, change: bool) -> None:
        if "is_active" in form.changed_data:  # Saving would revoke them too, but in nobody's name.
            for token in obj.tokens.filter(revoked_at=None):
                tokens.revoke_token(admin_actor(request), token)
        super().save_model(request, obj, form, change)

    def user_change_password(self, request: HttpRequest, id: str, form_url: str = "") -> HttpResponse:  # noqa: A002
        owner, changer = self.get_object(request, id), signed_in_user(request)
        if owner and owner != changer and not changer.is_superuser:
            raise PermissionDenied("Only a superuser may change another user's password.")
        if owner and signs_in_by_provider(owner) and not changer.is_superuser:
            raise PermissionDenied("Only a superuser may give a password to a user of single sign-on.")
        with transaction.atomic():
            if owner:  # Django's form loads the user again, and writes the whole row back.
                User.objects.select_for_update(no_key=True).get(pk=owner.pk)
            return super().user_change_password(request, id, form_url)

    def audit_details(self, obj: User) -> dict[str, Any]:
        roles = list(Group.objects.filter(user=obj).values_list("name", flat=True))
        return {"roles": roles, "is_active": obj.is_active, "is_superuser": obj.is_superuser}


@admin.register(Identity)
class IdentityAdmin(AuditedAdmin):
    """Whoever sets an identity can sign in as its user, and act as its owner at external servers."""

    resource, noun = "users", "identity"
    list_display = ["user", "issuer", "subject", "lapses_at", "lapse_cause"]
    search_fields = ["user__username", "subject"]

    def may(self, request: HttpRequest, verb: str, obj: Any = None) -> bool:
        return super().may(request, verb, obj) and (verb == "read" or signed_in_user(request).is_superuser)

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["user", "checked_at", "lapses_at", "lapse_cause"] if obj else []

    def save_model(self, request: HttpRequest, obj: Identity, form: Any, change: bool) -> None:
        """The other columns may have changed since the row was loaded."""
        obj.save(update_fields=["issuer", "subject"] if change else None)

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        lines: list[str | list[str]] = []
        for identity in objs:
            roles = [f"their role {role.name}, which the provider gave" for role in identity.claimed_roles.all()]
            lines += [str(identity), [*roles, "the provider's say in their access, which will then never lapse"]]
        return lines, {}, set(), []

    def delete_model(self, request: HttpRequest, obj: Identity) -> None:
        """Left behind, the provider's roles would count as given by hand, and stay for ever."""
        if roles := list(obj.claimed_roles.order_by("name")):
            obj.user.groups.remove(*roles)
            audit(admin_actor(request), "user.update", str(obj), removed=[role.name for role in roles])
        obj.delete()

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Identity]) -> None:
        for identity in queryset:
            self.delete_model(request, identity)

    def audit_details(self, obj: Identity) -> dict[str, Any]:
        return {"issuer": obj.issuer, "subject": obj.subject}


@admin.register(ApiToken)
class ApiTokenAdmin(ReadOnlyAdmin):
    resource = "users"
    list_display = ["__str__", "name", "user", "scope", "created_at", "expires_at", "revoked_at"]
    actions = ["revoke"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ApiToken]:
        user, every = signed_in_user(request), super().get_queryset(request)
        return every if user.is_superuser else every.filter(user=user)

    @admin.action(description="Revoke the selected tokens")
    def revoke(self, request: HttpRequest, queryset: QuerySet[ApiToken]) -> None:
        for token in queryset:
            tokens.revoke_token(admin_actor(request), token)
        self.message_user(request, "The selected tokens no longer work.")


@admin.register(AuditEvent)
class AuditEventAdmin(ReadOnlyAdmin):
    resource = "audit"
    list_display = ["time", "username", "action", "outcome", "target", "source", "about"]
    list_filter = ["at", "source", "outcome", "action"]
    search_fields = ["username", "action", "target", "=session_id", "=turn_id", "details"]
    search_help_text = "A user, action, tool, session, turn or confirmation, or any text in the arguments."
    fields = ["time", "username", "source", "action", "target", "outcome", "session_id", "turn_id", "full_details"]
    actions = [export_json_lines]
    ordering = ["-pk"]
    show_full_result_count = False

    @admin.display(description="Time (UTC)", ordering="at")
    def time(self, event: AuditEvent) -> str:
        return f"{event.at:%Y-%m-%d %H:%M:%S}"

    def about(self, event: AuditEvent) -> str:
        shown = event.details.get("summary") or event.details.get("arguments", event.details) or ""
        return Truncator(shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)).chars(100)

    @admin.display(description="Details")
    def full_details(self, event: AuditEvent) -> str:
        return format_html("<pre>{}</pre>", json.dumps(event.details, indent=2, ensure_ascii=False))


@admin.register(Feedback)
class FeedbackAdmin(ReadOnlyAdmin):
    resource = "audit"
    list_display = ["given_at", "user", "rating", "short_comment", "model", "outcome"]
    list_filter = ["rating", ("comment", admin.EmptyFieldListFilter), "given_at", "model"]
    list_select_related = ["user"]
    search_fields = ["comment", "user__username"]
    fields = ["given_at", "user", "rating", "comment", "model", "outcome", "turn"]
    ordering = ["-given_at"]

    @admin.display(description="Comment")
    def short_comment(self, feedback: Feedback) -> str:
        return Truncator(feedback.comment).chars(160)
