"""The pages under /accounts/: signing in, with limits on wrong passwords, and a user's own tokens."""

import json
import shlex
from datetime import timedelta
from typing import Any, NamedTuple

from allauth.account import views as allauth
from allauth.account.adapter import DefaultAccountAdapter
from allauth.core.internal import ratelimit
from django import forms, template
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.decorators import login_required
from django.core.cache import cache
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.http import Http404, HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.utils.crypto import salted_hmac
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from seizu.accounts import lapse, tokens
from seizu.accounts.access import public_address, signed_in_user
from seizu.accounts.audit import Actor, audit, audit_hourly
from seizu.accounts.models import ApiToken, Identity, User
from seizu.config import config
from seizu.core.db import single_write
from seizu.core.editing import Edit, form_sent, once

MAX_TOKENS = 50
_ENDED_SHOWN = 10
_FOR_REST = (ApiToken.Scope.API.value, "The REST API")
_SIGN_IN = "sign_in.password"
_BROWSER_KNOWN_FOR = timedelta(days=365)
_ADDRESS_KNOWN_FOR = timedelta(days=90)
# Strangers use up allowances of their own, and never that of the name's owner. A browser or an address is the owner's
# once they have signed in from it. The counts are allauth's, kept in the cache.
_RATES = {
    "address": "10/m/ip",
    "known_browsers": "5/5m/key",
    "known_address": "5/5m/key",
    # A fraction of the next, so that one address cannot use that up.
    "new_address": "5/5m/key,10/h/key",
    "all_new_addresses": "20/5m/key,60/h/key",
}
_TOO_MANY = (
    "Too many failed attempts. Try again later, or from a browser in which you have signed in before. "
    "Whoever runs Seizu can also give you a one-time link."
)
register = template.Library()


class SignInView(allauth.LoginView):  # type: ignore[misc]
    def get_context_data(self, **context: Any) -> Any:
        return super().get_context_data(**context) | {"has_provider": bool(config.OIDC_ISSUER)}

    def form_valid(self, form: Any) -> HttpResponse:
        return _remember_browser(self.request, super().form_valid(form))


class SetPasswordView(allauth.PasswordSetView):  # type: ignore[misc]
    def dispatch(self, request: HttpRequest, *args: Any, **options: Any) -> Any:
        """A password would still let them in after the provider has stopped doing so."""
        if isinstance(request.user, User) and lapse.signs_in_by_provider(request.user):
            raise PermissionDenied("You sign in through your identity provider, so you cannot set a password here.")
        return super().dispatch(request, *args, **options)


@require_GET
@never_cache
def oidc_start(request: HttpRequest) -> HttpResponse:
    """Reached by a link: a form's redirects, wherever the provider leads them, would break `form-action 'self'`."""
    if not config.OIDC_ISSUER:
        raise Http404
    from seizu.accounts import oidc_login

    return oidc_login.start(request)


@require_GET
@never_cache
def oidc_finish(request: HttpRequest) -> HttpResponse:
    if not config.OIDC_ISSUER:
        raise Http404
    from seizu.accounts import oidc_login

    return _remember_browser(request, oidc_login.finish(request))


@require_http_methods(["GET", "POST"])
@never_cache
def sign_in_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Only the button spends the link, because chat and mail programs open links to preview them."""
    if request.method == "GET" and (link := tokens.usable_sign_in_link(secret)):
        return render(request, "account/link.html", {"name": link.user.username})
    if request.method == "POST" and (user := tokens.redeem_sign_in_link(secret)):
        auth.login(request, user, backend=settings.AUTHENTICATION_BACKENDS[0])
    elif not request.user.is_authenticated:
        return render(request, "account/link_spent.html", status=410)
    return _remember_browser(request, redirect(settings.LOGIN_REDIRECT_URL))


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(self, *args: Any, **kwargs: Any) -> None:
        """The page that follows already shows that signing in or out worked."""

    def authenticate(self, request: HttpRequest, **credentials: Any) -> Any:
        name, address = credentials.get("username", ""), self.get_client_ip(request)
        try:
            user = super().authenticate(request, **credentials)
        except ValidationError:
            _audit_refusal(name, address, is_locked=True)
            raise
        if user is None:
            _audit_refusal(name, address, is_locked=False)
            return None
        actor = Actor.of(user, "web")
        if explanation := lapse.explain(user.pk):
            audit_hourly(f"lapsed:{user.pk}", actor, _SIGN_IN, user.username, outcome="lapsed", address=address)
            raise ValidationError(explanation)
        audit(actor, _SIGN_IN, user.username, address=address)
        return user

    def pre_authenticate(self, request: HttpRequest, **credentials: Any) -> None:
        """Replace allauth's one count for a name, which anyone can fill. It rolls this back after a right password."""
        self._login_failed_rl_usage = _count_attempt(request, credentials.get("username", ""))

    def set_password(self, user: User, password: str) -> None:
        user.set_password(password)  # Hashing is slow, and a transaction keeps SQLite's other writers waiting.
        with transaction.atomic():
            user.save(update_fields=["password"])
            audit(Actor.of(user, "web"), "user.set_password", user.username)


def _audit_refusal(name: str, address: str, *, is_locked: bool) -> None:
    """Audit a failed sign-in. A name that is nobody's is not kept: it may be a password."""
    user = User.objects.filter(username=name).first()
    if user is None:
        audit_hourly("password:unknown", Actor(None, "", "web"), _SIGN_IN, outcome="unknown", address=address)
    elif is_locked:
        actor = Actor.of(user, "web")
        audit_hourly(f"password:{user.pk}", actor, _SIGN_IN, user.username, outcome="locked", address=address)
    else:
        outcome = "wrong_password" if user.is_active else "deactivated"
        audit(Actor.of(user, "web"), _SIGN_IN, user.username, outcome=outcome, address=address)


def _digest(text: str) -> str:
    return salted_hmac("known at sign-in", text, algorithm="sha256").hexdigest()[:32]


def _cookie(name: str) -> str:
    return f"known_{_digest(name)}"


def _address_key(request: HttpRequest, name: str) -> str:
    return f"known:{_digest(f'{ratelimit.get_ip(request)} {name}')}"


def _remember_browser(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Note the browser and the address as the user's own, if the request has signed someone in."""
    if isinstance(request.user, User):
        name = request.user.username
        cache.set(_address_key(request, name), True, _ADDRESS_KNOWN_FOR.total_seconds())
        response.set_signed_cookie(
            _cookie(name),
            "1",
            max_age=_BROWSER_KNOWN_FOR,
            path=reverse("account_login"),
            secure=settings.SESSION_COOKIE_SECURE,
            httponly=True,
            samesite="Lax",
        )
    return response


def _allowances(request: HttpRequest, name: str) -> dict[str, str]:
    """Choose the rates that an attempt counts against, each with its key."""
    if request.get_signed_cookie(_cookie(name), default=None, max_age=_BROWSER_KNOWN_FOR):
        return {"known_browsers": name}
    here = f"{ratelimit.get_ip(request)} {name.lower()}"
    if cache.get(_address_key(request, name)):
        return {"address": "", "known_address": here}
    return {"address": "", "new_address": here, "all_new_addresses": name.lower()}


def _count_attempt(request: HttpRequest, name: str) -> ratelimit.RateLimitUsage:
    """Count an attempt before the password is checked, or refuse it. Roll the result back if the password is right."""
    counted = ratelimit.RateLimitUsage([])
    for allowance, key in _allowances(request, name).items():
        used = ratelimit.consume(request, app="seizu", action=allowance, config=_RATES, key=key)
        if used is None:
            raise ValidationError(_TOO_MANY)
        counted.usage += used.usage
    return counted


class Snippet(NamedTuple):
    """What to paste into a client so that it uses a token."""

    client: str
    where: str
    text: str


class TokenForm(forms.Form):
    name = forms.CharField(
        max_length=tokens.MAX_NAME,
        widget=forms.TextInput({"placeholder": "Where you will use it", "autocomplete": "off"}),
    )
    scope = forms.ChoiceField(
        label="For",
        choices=[(ApiToken.Scope.MCP.value, "An MCP client"), _FOR_REST],
        help_text="An MCP token works only at the MCP endpoint, so its client cannot approve its own requests.",
    )
    days = forms.TypedChoiceField(
        label="Expires in", choices=[(days, f"{days} days") for days in (7, 30, 90, 365)], coerce=int, initial=30
    )

    def __init__(self, data: QueryDict | None) -> None:
        super().__init__(data)
        if not config.MCP_ENABLED:
            self.fields["scope"] = forms.ChoiceField(label="For", choices=[_FOR_REST])


def _create(request: HttpRequest, user: User, form: TokenForm) -> dict[str, object] | None:
    if user.tokens.filter(tokens.working(), family=None).count() >= MAX_TOKENS:
        form.add_error(None, f"You have {MAX_TOKENS} working tokens, which is the most. Revoke one first.")
    if not form.is_valid():
        return None
    name, scope, days = (form.cleaned_data[field] for field in ("name", "scope", "days"))
    secret = tokens.create_token(Actor.of(user, "web"), user, scope, name=name, lifetime=timedelta(days=days))
    return {"name": name, "secret": secret, "snippets": _snippets(request, scope, secret)}


def _snippets(request: HttpRequest, scope: str, secret: str) -> list[Snippet]:
    bearer = f"Bearer {secret}"
    if scope != ApiToken.Scope.MCP:
        command = f"curl {shlex.quote(public_address(request, '/api/v1/tools'))} \\\n  -H 'Authorization: {bearer}'"
        return [Snippet("curl", "This lists the tools that you may call.", command)]
    url = public_address(request, tokens.MCP_PATH)
    server = {"url": url, "headers": {"Authorization": bearer}}
    command = f"claude mcp add --transport http seizu {shlex.quote(url)} \\\n  --header 'Authorization: {bearer}'"
    toml = f'[mcp_servers.seizu]\nurl = {json.dumps(url)}\nhttp_headers = {{ Authorization = "{bearer}" }}'
    return [
        Snippet("Claude Code", "Run this in a terminal.", command),
        Snippet("Cursor", "Add this to ~/.cursor/mcp.json.", json.dumps({"mcpServers": {"seizu": server}}, indent=2)),
        Snippet(
            "VS Code",
            "Run “MCP: Open User Configuration”, and add this.",
            json.dumps({"servers": {"seizu": {"type": "http", **server}}}, indent=2),
        ),
        Snippet("Codex", "Add this to ~/.codex/config.toml.", toml),
    ]


def _create_once(request: HttpRequest, user: User, form: TokenForm) -> dict[str, object] | None:
    if "submission" not in request.POST:
        return _create(request, user, form)
    made: dict[str, object] = {}

    def create() -> str | None:
        made.update(_create(request, user, form) or {})
        return "created" if made else None

    if once(form_sent(request), create) and not made:
        form.add_error(
            None, "This token has been created already. If you missed its secret, revoke it and make another."
        )
    return made or None


@require_http_methods(["GET", "HEAD", "POST"])
@login_required
@never_cache
def token_page(request: HttpRequest) -> HttpResponse:
    """List and create the user's tokens. It is no API, so it takes a session, never a token, to make a token.

    The secret is in the answer to the form and nowhere else, not even in the session.
    """
    user = signed_in_user(request)
    form = TokenForm(request.POST if request.method == "POST" else None)
    made = _create_once(request, user, form) if form.is_bound else None
    own = user.tokens.order_by("-pk")
    listed = [*own.filter(tokens.working()), *own.exclude(tokens.working())[:_ENDED_SHOWN]]
    mcp_url = public_address(request, tokens.MCP_PATH) if config.MCP_ENABLED else ""
    context = {"form": form, "made": made, "tokens": listed, "edit": Edit(request), "mcp_url": mcp_url}
    return render(request, "account/tokens.html", context, status=400 if form.errors else 200)


@require_POST
@login_required
def revoke(request: HttpRequest, token_id: int) -> HttpResponse:
    user = signed_in_user(request)
    token = get_object_or_404(user.tokens, pk=token_id)
    tokens.revoke_token(Actor.of(user, "web"), token)
    messages.success(request, f"“{token.name or token}” no longer works.")
    return redirect("tokens")


def _identity_of(user: object) -> Identity | None:
    return lapse.provider_identities().filter(user=user).first() if isinstance(user, User) else None


@register.inclusion_tag("account/lapse_banner.html")
def lapse_banner(user: object) -> dict[str, Any]:
    """Warn of a lapse that is near, and tell once of one that has ended."""
    identity = _identity_of(user)
    if identity is None:
        return {}
    if identity.lapses_at and identity.lapses_at <= lapse.warning_horizon():
        return {"lapses_at": identity.lapses_at}
    if identity.unseen_lapse_at:
        with single_write():
            Identity.objects.filter(pk=identity.pk).update(unseen_lapse_at=None)
    return {"lapsed_at": identity.unseen_lapse_at}


@register.inclusion_tag("account/lapse_terms.html")
def lapse_terms(user: object) -> dict[str, Any]:
    """State how long the user's tokens and schedules last, for the pages that make them."""
    return {"identity": _identity_of(user)}


urlpatterns = [
    path("login/", SignInView.as_view(), name="account_login"),
    path("logout/", allauth.logout, name="account_logout"),
    path("inactive/", allauth.account_inactive, name="account_inactive"),
    path("password/change/", allauth.PasswordChangeView.as_view(success_url="/"), name="account_change_password"),
    path("password/set/", SetPasswordView.as_view(success_url="/"), name="account_set_password"),
    path("link/<slug:secret>", sign_in_link, name="sign_in_link"),
    path("oidc/login/", oidc_start, name="oidc_start"),
    path("oidc/callback/", oidc_finish, name="oidc_callback"),
    path("tokens/", token_page, name="tokens"),
    path("tokens/<int:token_id>/revoke", revoke, name="token_revoke"),
]
