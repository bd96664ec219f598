"""Seizu as an OAuth server, for MCP clients and `seizu login`. django-oauth-toolkit speaks the protocol.

Each sign-in is one `ApiToken`, whose secret every refresh replaces. So it is checked, listed, revoked and paused by the
code that does this for a pasted token, and an approval that is bound to it outlasts a refresh.
"""

import re
import secrets
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from allauth.core.internal import ratelimit
from django.core.exceptions import ValidationError
from django.db import DataError, transaction
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.urls import path
from django.utils import timezone
from django.utils.cache import add_never_cache_headers
from django.utils.crypto import constant_time_compare
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from oauth2_provider import views as toolkit
from oauth2_provider.exceptions import OAuthToolkitError
from oauth2_provider.generators import generate_client_secret
from oauth2_provider.models import Application, Grant, RefreshToken, clear_expired
from oauth2_provider.oauth2_validators import OAuth2Validator, validate_resource_as_url_prefix
from oauth2_provider.settings import oauth2_settings
from oauth2_provider.validators import AllowedURIValidator
from oauth2_provider.views.base import BaseAuthorizationView
from oauthlib.oauth2 import AccessDeniedError, InvalidRequestError
from rest_framework import serializers

from seizu.accounts import lapse
from seizu.accounts.access import public_address, signed_in_user
from seizu.accounts.audit import Actor, audit
from seizu.accounts.models import ApiToken
from seizu.accounts.tokens import MAX_NAME, MCP_PATH, RESOURCE_METADATA_PATH, digest, revoke_token, working
from seizu.config import config, is_private_channel
from seizu.core.db import advisory_lock
from seizu.core.errors import Problem
from seizu.core.remote import CLIENT_ID as COMMAND_LINE
from seizu.core.rest import Shape, Text, parse_json_object

_RATES = {"register": "30/m/ip,300/d/ip"}
_KEPT_IF_NEVER_USED = timedelta(days=7)
_KEPT_AFTER_LAST_TOKEN = timedelta(days=60)
# Two windows of one client may refresh at the same moment. The later one is refused, but is not taken for a thief.
_REFRESH_RACE = timedelta(seconds=30)


def _scope_of(client: Any) -> str:
    """Give `api` only to the command line, the one client that does not register itself."""
    return ApiToken.Scope.API.value if client.client_id == COMMAND_LINE else ApiToken.Scope.MCP.value


def _actor(user: Any, client: Any) -> Actor:
    return Actor.of(user, "cli" if client.client_id == COMMAND_LINE else "mcp")


def _is_usable_redirect(uri: str) -> bool:
    """Allow HTTPS, this machine, and an application's own scheme. In ASCII, a host cannot pass for another."""
    scheme = uri.partition(":")[0]
    try:
        AllowedURIValidator([scheme], "redirect", allow_path=True, allow_query=True)(uri)
        _ = urlsplit(uri).port
    except (ValidationError, ValueError):
        return False
    if not re.fullmatch(r"[!-~]+", uri) or "\\" in uri or "@" in urlsplit(uri).netloc:
        return False
    if scheme in ("http", "https"):
        return is_private_channel(uri)
    return "." in scheme or scheme in oauth2_settings.ALLOWED_REDIRECT_URI_SCHEMES


def _destination(uri: str) -> str:
    """Name who gets the code."""
    url = urlsplit(uri)
    if url.scheme == "http":
        return "local"
    return url.netloc.lower() if url.scheme == "https" else f"{url.scheme}: links"


class Validator(OAuth2Validator):  # type: ignore[misc]
    """The toolkit's decisions, with Seizu's rules on scopes and users. Each `request` is oauthlib's."""

    def _check_secret(self, provided_secret: str, stored_secret: str) -> bool:
        """The secret is random, so a password's slow hash would only let strangers keep the server busy."""
        return constant_time_compare(digest(provided_secret), stored_secret)

    def validate_redirect_uri(self, client_id: str, redirect_uri: str, request: Any) -> bool:
        return _is_usable_redirect(redirect_uri) and super().validate_redirect_uri(client_id, redirect_uri, request)

    def validate_scopes(self, client_id: str, scopes: list[str], client: Any, request: Any) -> bool:
        """Give a client its one scope, whatever it asks for. Many add names of their own, such as `offline_access`."""
        request.scopes = [_scope_of(client)]
        return True

    def is_within_original_scope(self, scopes: list[str], refresh_token: str, request: Any) -> bool:
        return self.validate_scopes(request.client_id, scopes, request.client, request)

    def validate_code(self, client_id: str, code: str, client: Any, request: Any) -> bool:
        if not super().validate_code(client_id, code, client, request):
            return False
        user, given_at = request.user, Grant.objects.get(code=code).created
        is_ended = user.access_ended_at and user.access_ended_at > given_at
        return user.is_active and not is_ended and not lapse.explain(user.pk)

    def validate_refresh_token(self, refresh_token: str, client: Any, request: Any) -> bool:
        stored = RefreshToken.objects.filter(token_checksum=digest(refresh_token), application=client).first()
        token = stored and ApiToken.objects.filter(working(), family=stored.token_family, user__is_active=True).first()
        if not token:
            return False
        if stored.revoked:
            if stored.revoked < timezone.now() - _REFRESH_RACE:
                revoke_token(_actor(token.user, client), token, because="A spent refresh token was sent again.")
            return False
        return not lapse.explain(token.user_id) and super().validate_refresh_token(refresh_token, client, request)

    def save_bearer_token(self, token: dict[str, Any], request: Any, *args: Any) -> None:
        super().save_bearer_token(token, request, *args)
        issued = RefreshToken.objects.get(token_checksum=digest(token["refresh_token"]))
        stale_at = issued.access_token.expires
        renewed = {"digest": digest(token["access_token"]), "stale_at": stale_at}
        renewed["expires_at"] = stale_at + timedelta(seconds=oauth2_settings.REFRESH_TOKEN_EXPIRE_SECONDS)
        if not ApiToken.objects.filter(family=issued.token_family).update(**renewed):
            self._record_sign_in(request, family=issued.token_family, **renewed)

    def _record_sign_in(self, request: Any, **fields: Any) -> None:
        user, client, hint = request.user, request.client, f"oauth_{secrets.token_urlsafe(6)[:6]}"
        place = f" ({_destination(request.redirect_uri)[-50:]})"
        chosen: dict[str, Any] = {"name": client.name[: MAX_NAME - len(place)] + place, "scope": _scope_of(client)}
        ApiToken.objects.create(user=user, client=client, hint=hint, **chosen, **fields)
        audit(_actor(user, client), "token.create", user.username, token=hint, client_id=client.client_id, **chosen)

    def revoke_token(self, token: str, token_type_hint: str, request: Any) -> None:
        """End the whole sign-in, given either of its tokens."""
        own = ApiToken.objects.filter(client=request.client)
        families = RefreshToken.objects.filter(token_checksum=digest(token)).values("token_family")
        for ended in own.filter(digest=digest(token)) | own.filter(family__in=families):
            revoke_token(_actor(ended.user, request.client), ended)
        super().revoke_token(token, token_type_hint, request)


# Registration


class _Registration(Shape):
    client_name = Text(allow_blank=True, allow_null=True, default="")
    redirect_uris = serializers.ListField(child=Text(max_length=500), min_length=1, max_length=10)
    grant_types = serializers.ListField(child=Text(), allow_null=True, default=None)
    token_endpoint_auth_method = serializers.ChoiceField(
        oauth2_settings.OAUTH2_TOKEN_ENDPOINT_AUTH_METHODS_SUPPORTED, allow_null=True, default=None
    )

    def validate_client_name(self, name: str | None) -> str:
        visible = "".join(letter if letter.isprintable() else " " for letter in (name or "")[:1000])
        return " ".join(visible.split())[:MAX_NAME] or "Unnamed client"

    def validate_grant_types(self, wanted: list[str] | None) -> list[str]:
        if wanted and "authorization_code" not in wanted:
            raise serializers.ValidationError("Seizu offers only authorization_code and refresh_token.")
        return list(oauth2_settings.OAUTH2_GRANT_TYPES_SUPPORTED)

    def validate_token_endpoint_auth_method(self, method: str | None) -> str:
        return method or "client_secret_basic"


def _refusal(error: str, description: str, status: int = 400) -> JsonResponse:
    return JsonResponse({"error": error, "error_description": description}, status=status)


@csrf_exempt
@require_POST
@never_cache
def register(request: HttpRequest) -> HttpResponse:
    """Register an MCP client (RFC 7591).

    The toolkit's view refuses a client that lists a grant too many, as VS Code does, takes plain HTTP to any host, and
    hands out a token with which a client can change its name and address after a user has consented.
    """
    if not config.MCP_ENABLED:
        raise Http404
    if not ratelimit.consume(request, app="seizu", action="register", config=_RATES):
        return _refusal("too_many_requests", "Too many clients have registered from this address. Try later.", 429)
    try:
        form = _Registration(data=parse_json_object(request.body))
    except Problem as problem:
        return _refusal("invalid_client_metadata", problem.message)
    if not form.is_valid():
        name, faults = next(iter(form.errors.items()))
        fault = next(iter(faults.values())) if isinstance(faults, dict) else faults
        return _refusal("invalid_client_metadata", f"{name}: {fault[0]}")
    granted = dict(form.validated_data)
    for uri in granted["redirect_uris"]:
        if not _is_usable_redirect(uri):
            advice = "Use https, http on the loopback address, or a scheme such as com.example.app."
            return _refusal("invalid_redirect_uri", f"Seizu sends no code to {uri}. {advice}")
    is_public, secret = granted["token_endpoint_auth_method"] == "none", generate_client_secret()
    client = Application.objects.create(
        name=granted["client_name"],
        redirect_uris=" ".join(granted["redirect_uris"]),
        client_type=Application.CLIENT_PUBLIC if is_public else Application.CLIENT_CONFIDENTIAL,
        client_secret=digest(secret),
        hash_client_secret=False,
        authorization_grant_type=Application.GRANT_AUTHORIZATION_CODE,
        registration_source=Application.RegistrationSource.DCR,
    )
    granted |= {"client_id": client.client_id, "response_types": ["code"], "scope": _scope_of(client)}
    if not is_public:
        granted |= {"client_secret": secret, "client_secret_expires_at": 0}
    return JsonResponse(granted, status=201)


def sweep() -> None:
    """Delete spent codes and tokens, and the clients that nobody uses."""
    now = timezone.now()
    clear_expired()
    registered = Application.objects.filter(registration_source=Application.RegistrationSource.DCR)
    old = registered.filter(created__lt=now - _KEPT_IF_NEVER_USED, grant=None)
    with transaction.atomic():
        old.exclude(apitoken__expires_at__gt=now - _KEPT_AFTER_LAST_TOKEN).delete()


# Consent


class ConsentView(BaseAuthorizationView):  # type: ignore[misc]
    """Asks every time, and sends the browser nowhere before the user has chosen: anyone can register any address."""

    def dispatch(self, request: HttpRequest, *args: Any, **options: Any) -> HttpResponse:
        try:
            response: HttpResponse = super().dispatch(request, *args, **options)
        except OAuthToolkitError as refusal:
            response = self._refuse(refusal.oauthlib_error.description or refusal.oauthlib_error.error)
        except (ValueError, DataError):
            response = self._refuse("The address is malformed.")
        add_never_cache_headers(response)
        return response

    def get(self, request: HttpRequest) -> HttpResponse:
        return render(request, "account/consent.html", self._about(self._checked(request)))

    def post(self, request: HttpRequest) -> HttpResponse:
        """Answer with a page that moves on. `form-action 'self'` forbids a redirect, and each one that follows it."""
        asked, is_allowed = self._checked(request), "allow" in request.POST
        user, client, uri = signed_in_user(request), asked["request"].client, asked["redirect_uri"]
        with transaction.atomic():
            if is_allowed:
                address, *_ = self.create_authorization_response(request, _scope_of(client), asked, allow=True)
            else:
                denial = AccessDeniedError(state=asked["state"]).in_uri(uri)
                address = f"{denial}&iss={oauth2_settings.oauth2_authorization_server_issuer(request)}"
            details = {"client_id": client.client_id, "redirect_uri": uri, "scope": _scope_of(client)}
            outcome = "ok" if is_allowed else "denied"
            audit(Actor.of(user, "web"), "oauth.consent", client.name, outcome=outcome, **details)
        context = self._about(asked) | {"address": address, "is_allowed": is_allowed}
        return render(request, "account/consent_given.html", context)

    def _checked(self, request: HttpRequest) -> dict[str, Any]:
        _, asked = self.validate_authorization_request(request)
        own = public_address(request, MCP_PATH)
        if asked["code_challenge_method"] != "S256" or not re.fullmatch(r"[\w-]{43}", asked["code_challenge"], re.A):
            raise OAuthToolkitError(InvalidRequestError("The client must use PKCE with S256."))
        if not all(validate_resource_as_url_prefix(own, [each]) for each in request.GET.getlist("resource")):
            raise OAuthToolkitError(InvalidRequestError(f"The client wants a token for another address than {own}."))
        # A token's scope binds it to the MCP endpoint, so the toolkit need not compare spellings of that address.
        return {**asked, "resource": [], "nonce": "", "claims": None, "response_mode": "query"}

    def _about(self, asked: dict[str, Any]) -> dict[str, Any]:
        client, uri = asked["request"].client, asked["redirect_uri"]
        return {
            "name": client.name,
            "is_command_line": client.client_id == COMMAND_LINE,
            "redirect_uri": uri,
            "scheme": urlsplit(uri).scheme,
            "destination": _destination(uri),
        }

    def _refuse(self, reason: str) -> HttpResponse:
        return render(self.request, "account/consent_refused.html", {"reason": reason}, status=400)


# Tokens and discovery


class _OneAtATime:
    """Runs a request in one transaction, after any other with the same code or token, so that each is spent once."""

    def post(self, request: HttpRequest) -> HttpResponse:
        if request.META.get("QUERY_STRING"):
            return _refusal("invalid_request", "Send the parameters as a form, and none in the address.")
        is_refresh = request.POST.get("grant_type") == "refresh_token"
        spent = request.POST.get("refresh_token" if is_refresh else "code", "")
        try:
            with transaction.atomic():
                advisory_lock(f"oauth {digest(spent)}")
                response: HttpResponse = super().post(request)  # type: ignore[misc]
        except (ValueError, DataError):
            return _refusal("invalid_request", "A parameter is malformed.")
        return response


class TokenView(_OneAtATime, toolkit.TokenView):  # type: ignore[misc]
    def post(self, request: HttpRequest) -> HttpResponse:
        """Keep out the password grant, which oauthlib would check, unthrottled, before it looks at the client."""
        if request.POST.get("grant_type") not in oauth2_settings.OAUTH2_GRANT_TYPES_SUPPORTED:
            return _refusal("unsupported_grant_type", "Send a form with authorization_code or refresh_token.")
        return super().post(request)


class RevocationView(_OneAtATime, toolkit.RevokeTokenView):  # type: ignore[misc]
    pass


class ResourceMetadataView(toolkit.OAuthProtectedResourceMetadataView):  # type: ignore[misc]
    def get_resource(self, request: HttpRequest) -> str:
        if not config.MCP_ENABLED:
            raise Http404
        return public_address(request, MCP_PATH)


# The toolkit finds its endpoints by these names.
app_name = "oauth2_provider"
urlpatterns = [
    path(
        ".well-known/oauth-authorization-server",
        toolkit.OAuthServerMetadataView.as_view(),
        name="oauth-server-metadata",
    ),
    path(RESOURCE_METADATA_PATH.removeprefix("/"), ResourceMetadataView.as_view()),
    path(".well-known/oauth-protected-resource", ResourceMetadataView.as_view()),
    path("oauth/register", register, name="dcr-register"),
    path("oauth/authorize", ConsentView.as_view(), name="authorize"),
    path("oauth/token", TokenView.as_view(), name="token"),
    path("oauth/revoke", RevocationView.as_view(), name="revoke-token"),
]
