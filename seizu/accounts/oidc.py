"""The OpenID Connect provider: talking to it, and giving users the access that its claims allow.

`oidc_login` brings the claims at a sign-in. Between sign-ins, `recheck_due` fetches them with a refresh token.
"""

import base64
import hashlib
import json
import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain, count
from typing import Any
from urllib.parse import quote

import jwt
import requests
from cryptography.fernet import Fernet, InvalidToken
from django.contrib.auth.models import Group
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from seizu.accounts import lapse
from seizu.accounts.audit import Actor, audit, audit_hourly
from seizu.accounts.models import Identity, User
from seizu.config import config, is_private_channel
from seizu.core.db import release_connection, single_write
from seizu.core.errors import Forbidden, Problem
from seizu.core.storable import storable_text

Claims = dict[str, Any]
Metadata = dict[str, Any]
logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
_CHECKS_A_PASS = 50
_REFUSALS = ("invalid_grant", "access_denied")
ACTION = "sign_in.oidc"
NO_DEFAULT = "none"
WITHHELD_CLAIM = "withheld_claim"
_NO_ROLE = "Your identity provider gives you no role in Seizu. Ask whoever runs Seizu for one."
_MISSING_CLAIM = "This account is not one of those that may use Seizu. Sign in with your organization's account."
_WITHHELD = (
    "Your identity provider left out the claim “{}”, as it does for someone in very many groups. "
    "Ask whoever runs Seizu to use app roles, or to have only the application's groups sent."
)
_DEACTIVATED = "Your account in Seizu is deactivated. An admin can activate it again."


class ProviderFault(Problem):
    """For the operator: the message may name hosts and settings."""


class _PrivateSession(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        if not is_private_channel(request.url or ""):
            raise requests.ConnectionError("The provider redirected to an address that is not https.")
        return super().send(request, **options | {"timeout": TIMEOUT_SECONDS})


def provider_session() -> requests.Session:
    """Open a session for requests to the provider. Its answers are trusted for TLS, so no redirect may leave that."""
    return _PrivateSession()


def discover() -> Metadata:
    """Read the provider's description of itself, and check it."""
    address = f"{config.OIDC_ISSUER}/.well-known/openid-configuration"
    try:
        with provider_session() as provider:
            response = provider.get(address)
        response.raise_for_status()
        metadata = response.json()
    except requests.JSONDecodeError:
        raise ProviderFault(f"{address} is not JSON.") from None
    except requests.RequestException as error:
        raise ProviderFault(f"{address} could not be read: {error}") from None
    issuer = metadata.get("issuer") if isinstance(metadata, dict) else None
    if not isinstance(issuer, str) or issuer.removesuffix("/") != config.OIDC_ISSUER:
        raise ProviderFault(f"The provider calls itself {issuer!r:.200}, and OIDC_ISSUER is {config.OIDC_ISSUER!r}.")
    # The ID token is trusted because it comes straight from the token endpoint, so that must be over TLS.
    for name in ("authorization_endpoint", "token_endpoint", *{"userinfo_endpoint"}.intersection(metadata)):
        if not is_private_channel(str(metadata.get(name))):
            raise ProviderFault(f"The provider's {name} must be an https address, and is {metadata.get(name)!r:.200}.")
    return {"jwks_uri": "", **metadata}


def basic_credentials(metadata: Metadata) -> tuple[str, str] | None:
    """Return the client's id and secret for HTTP Basic, the protocol's default. None if they go in the form."""
    methods = metadata.get("token_endpoint_auth_methods_supported") or ["client_secret_basic"]
    if config.OIDC_CLIENT_SECRET and "client_secret_basic" in methods:
        return quote(config.OIDC_CLIENT_ID, safe=""), quote(config.OIDC_CLIENT_SECRET, safe="")
    return None


def post_grant(metadata: Metadata, form: dict[str, str]) -> tuple[int, dict[str, Any]]:
    """Send a form to the token endpoint as Seizu's client. Return the status, and the JSON if there is any."""
    if (basic := basic_credentials(metadata)) is None:
        form = form | {"client_id": config.OIDC_CLIENT_ID}
        if config.OIDC_CLIENT_SECRET:
            form["client_secret"] = config.OIDC_CLIENT_SECRET
    try:
        with provider_session() as provider:
            response = provider.post(metadata["token_endpoint"], form, auth=basic)
        answer = response.json()
    except requests.JSONDecodeError:
        answer = None
    except requests.RequestException as error:
        raise ProviderFault(f"The token endpoint could not be reached: {error}") from None
    return response.status_code, answer if isinstance(answer, dict) else {}


def answer_to_unissued_code(metadata: Metadata, callback: str) -> str:
    """Try a made-up code. Return `invalid_grant` if only the code was wrong, `invalid_client` if the client was."""
    form = {"grant_type": "authorization_code", "code": "doctor", "code_verifier": "0" * 43, "redirect_uri": callback}
    status, answer = post_grant(metadata, form)
    return "invalid_client" if status == 401 else str(answer.get("error", f"HTTP {status}"))[:80]


def _find(claims: Any, name: str) -> Any:
    """Look a claim up. A dot is part of a name (`https://example.com/roles`) or a step (`realm_access.roles`)."""
    if not isinstance(claims, dict):
        return None
    if name in claims:
        return claims[name]
    below = (_find(inner, name[len(key) + 1 :]) for key, inner in claims.items() if name.startswith(f"{key}."))
    return next((value for value in below if value is not None), None)


def _vouches_for_email(claims: Claims) -> bool:
    """Entra has no `email_verified`. Its `xms_edov` says that the owner of the address's domain is verified."""
    return claims.get("email_verified", claims.get("xms_edov")) in (True, "true")


@dataclass(frozen=True)
class Person:
    """What a provider says of someone, in the ID token and in userinfo."""

    id_token: Claims
    userinfo: Claims

    @property
    def issuer(self) -> str:
        return str(self.id_token["iss"])

    @property
    def subject(self) -> str:
        return str(self.id_token["sub"])

    @property
    def verified_email(self) -> str:
        """An address counts only if the same document vouches for it."""
        vouching = filter(_vouches_for_email, (self.id_token, self.userinfo))
        return next((storable_text(it["email"]) for it in vouching if isinstance(it.get("email"), str)), "")

    def claim(self, name: str) -> Any:
        value = _find(self.id_token, name)
        return _find(self.userinfo, name) if value is None else value

    def withholds(self, name: str) -> bool:
        """Say whether the provider has the claim but did not send it, as Entra does for over 200 groups."""
        is_elsewhere = name in self.names("_claim_names") or (name == "groups" and bool(self.claim("hasgroups")))
        return is_elsewhere and self.claim(name) is None

    def text(self, name: str) -> str:
        return storable_text(value).strip() if isinstance(value := self.claim(name), str) else ""

    def names(self, name: str) -> set[str]:
        """A string is one name. Splitting it would make an admin of whoever is in "former seizu-admin"."""
        value = self.claim(name)
        return {it for it in (value if isinstance(value, list | dict) else [value]) if isinstance(it, str)}

    def lacks(self, required: Iterable[str]) -> list[str]:
        """Name the claims of these `claim=value` that the person does not meet. Any one value meets a claim."""
        allowed: dict[str, set[str]] = defaultdict(set)
        for entry in required:
            name, _, value = entry.partition("=")
            allowed[name.strip()].add(value.strip())
        return [name for name, values in allowed.items() if values.isdisjoint(self._values(name))]

    def _values(self, name: str) -> set[str]:
        if name == "email":
            return {self.verified_email}
        value = self.claim(name)
        return {json.dumps(value)} if isinstance(value, bool | int) else self.names(name)


def admit(person: Person) -> Identity:
    """Find or make the user whom the provider vouches for, and give them the roles that it names.

    Roles are taken away even from someone who is then refused, so that their tokens lose them too.
    """
    try:
        outcome = _admit_or_refuse(person)
    except IntegrityError:  # Another sign-in took the identity or the name first.
        outcome = _admit_or_refuse(person)
    if isinstance(outcome, Forbidden):
        raise outcome
    return outcome


@transaction.atomic
def _admit_or_refuse(person: Person) -> Identity | Forbidden:
    identity = Identity.objects.select_for_update().filter(issuer=person.issuer, subject=person.subject).first()
    if identity is None and (unknown := _withheld_claim(person, None)):
        return _refuse(person, Actor(None, "", "web"), unknown)
    if identity is None and person.lacks(config.OIDC_REQUIRED_CLAIMS):
        return _refuse(person, Actor(None, "", "web"), Forbidden(_MISSING_CLAIM, code="missing_claim"))
    if identity is None and not (_named_roles(person) or _default_role()):
        return _refuse(person, Actor(None, "", "web"), _no_role(person))
    identity = identity or _enrol(person)
    user, actor = identity.user, Actor.of(identity.user, "web")
    if not user.is_active:
        return _refuse(person, actor, Forbidden(_DEACTIVATED, code="deactivated"))
    identity.checked_at = timezone.now()  # A check that is under way is older news, and gives way.
    identity.userinfo_suffices = _deciding_claims(Person({}, person.userinfo)) == _deciding_claims(person)
    identity.save()
    if refusal := apply_claims(identity, person, actor):
        return _refuse(person, actor, refusal)
    _copy_profile(user, person)
    audit(actor, ACTION, user.username, roles=_names(user.groups.all()), **_audit_details(person))
    return identity


def apply_claims(identity: Identity, person: Person, actor: Actor) -> Forbidden | None:
    """Give the user the access that fresh claims allow, or end it and say why. Call it with the row locked."""
    if unknown := _withheld_claim(person, identity):
        return unknown
    if person.lacks(config.OIDC_REQUIRED_CLAIMS):
        lapse.end(identity, lapse.Cause.MISSING_CLAIM)
        return Forbidden(_MISSING_CLAIM, code="missing_claim")
    if not _set_claimed_roles(identity, _named_roles(person), actor):
        return _no_role(person)
    lapse.renew(identity, actor)
    return None


def _no_role(person: Person) -> Forbidden:
    name = config.RBAC_ROLE_CLAIM
    absent = f" It sent no claim “{name}”, in the ID token or userinfo." if name and person.claim(name) is None else ""
    return Forbidden(_NO_ROLE + absent, code="no_role")


def _withheld_claim(person: Person, identity: Identity | None) -> Forbidden | None:
    """Refuse, and take nothing away, where access rests on a claim that the provider has but did not send."""
    deciding = person.lacks(config.OIDC_REQUIRED_CLAIMS)
    if not deciding and person.withholds(config.RBAC_ROLE_CLAIM) and _rests_on_the_role_claim(identity):
        deciding = [config.RBAC_ROLE_CLAIM]
    if deciding and all(map(person.withholds, deciding)):
        return Forbidden(_WITHHELD.format(deciding[0]), code=WITHHELD_CLAIM)
    return None


def _rests_on_the_role_claim(identity: Identity | None) -> bool:
    if identity is None:
        return not _default_role()
    if identity.user.is_superuser or identity.has_default_role:
        return False
    return identity.claimed_roles.exists() or not (identity.user.groups.exists() or _default_role())


def withdraw_former_default() -> None:
    """Take a role from those who had it only as the default, once RBAC_DEFAULT_ROLE no longer names it."""
    former = Group.objects.exclude(name=config.RBAC_DEFAULT_ROLE)
    holders = Identity.objects.filter(has_default_role=True, claimed_roles__in=former)
    for pk in holders.values_list("pk", flat=True):
        with transaction.atomic():
            if identity := Identity.objects.select_for_update().filter(pk=pk, has_default_role=True).first():
                _set_claimed_roles(identity, set(), Actor.of(identity.user, "system"))


def _deciding_claims(person: Person) -> tuple[set[str], list[str]]:
    return _claimed_names(person), person.lacks(config.OIDC_REQUIRED_CLAIMS)


def _audit_details(person: Person) -> dict[str, Any]:
    """`claim` is null if the provider sent none, which is the usual reason for a missing role."""
    claim = person.claim(config.RBAC_ROLE_CLAIM) if config.RBAC_ROLE_CLAIM else None
    about = {"issuer": person.issuer, "subject": person.subject, "claim": claim}
    if lacking := person.lacks(config.OIDC_REQUIRED_CLAIMS):
        about["lacks"] = lacking
    return about


def _refuse(person: Person, actor: Actor, refusal: Forbidden) -> Forbidden:
    # Anyone may have an account at a public provider, so those who are not users share one allowance.
    audit_hourly(
        f"sign-in:{actor.user_id}", actor, ACTION, actor.username, outcome=refusal.code, **_audit_details(person)
    )
    return refusal


def _enrol(person: Person) -> Identity:
    user = User(username=_free_username(person))
    user.set_unusable_password()
    user.save()
    audit(Actor.of(user, "web"), "user.create", user.username, issuer=person.issuer, subject=person.subject)
    return Identity.objects.create(user=user, issuer=person.issuer, subject=person.subject)


def _free_username(person: Person) -> str:
    """Pick an unused name. People may choose theirs at the provider, so a name never links to an existing user."""
    offered = User.normalize_username(person.text("preferred_username") or person.verified_email or person.text("name"))
    name = re.sub(r"[^\w.@+-]+", "-", offered).strip("-")[:120] or "user"
    mark = hashlib.sha256(f"{person.issuer} {person.subject}".encode()).hexdigest()[:6]
    names = chain([name, f"{name}-{mark}"], (f"{name}-{mark}-{number}" for number in count(2)))
    return next(each for each in names if not User.objects.filter(username__iexact=each).exists())


def _copy_profile(user: User, person: Person) -> None:
    user.email = person.verified_email[:254] or user.email
    user.first_name = person.text("given_name")[:150] or user.first_name
    user.last_name = person.text("family_name")[:150] or user.last_name
    user.save(update_fields=["email", "first_name", "last_name"])


def _claimed_names(person: Person) -> set[str]:
    return person.names(config.RBAC_ROLE_CLAIM) if config.RBAC_ROLE_CLAIM else set()


def _named_roles(person: Person) -> set[Group]:
    names = _claimed_names(person)
    return {role for role in Group.objects.all() if role.name in names}


def _default_role() -> set[Group]:
    return set(Group.objects.filter(name=config.RBAC_DEFAULT_ROLE).exclude(name=NO_DEFAULT))


def _set_claimed_roles(identity: Identity, named: set[Group], actor: Actor) -> bool:
    """Replace the roles that the provider gave. Return False, and end the user's access, if that leaves nothing."""
    user = identity.user
    before = set(user.groups.all())
    by_hand = before - set(identity.claimed_roles.all())
    after = (by_hand | named) or _default_role()
    identity.claimed_roles.set(after - by_hand)
    identity.has_default_role = not (by_hand or named)
    identity.save()
    if after != before:
        user.groups.add(*after - before)
        user.groups.remove(*before - after)
        change = {"added": _names(after - before), "removed": _names(before - after), "kept": _names(by_hand)}
        audit(actor, "user.roles_from_claim", user.username, **change)  # type: ignore[arg-type]
    if after or user.is_superuser:
        return True
    lapse.end(identity, lapse.Cause.NO_ROLE)
    return False


def _names(roles: Iterable[Group]) -> list[str]:
    return sorted(role.name for role in roles)


def _cipher(identity: Identity) -> Fernet:
    """A token that was issued to another client or person does not decrypt, so its refusal is held against no one."""
    issued_to = f"{identity.issuer} {identity.subject} {config.OIDC_CLIENT_ID}"
    return Fernet(base64.urlsafe_b64encode(salted_hmac("refresh token", issued_to, algorithm="sha256").digest()))


def keep_refresh_token(identity: Identity, answer: dict[str, Any]) -> None:
    """Store the refresh token of a token endpoint's answer. With none the earlier one stays: Google sends it once."""
    identity.checked_at = timezone.now()
    if isinstance(token := answer.get("refresh_token"), str) and token.isascii() and token:
        identity.refresh_token = _cipher(identity).encrypt(token.encode()).decode()
        # Neither name is standard. Keycloak uses the first, with 0 for never.
        stated = str(answer.get("refresh_expires_in") or answer.get("refresh_token_expires_in"))
        is_stated = re.fullmatch("[1-9][0-9]{0,8}", stated)
        identity.refresh_expires_at = identity.checked_at + timedelta(seconds=int(stated)) if is_stated else None
    with single_write():
        identity.save(update_fields=["checked_at", "refresh_token", "refresh_expires_at"])


def _due() -> QuerySet[Identity]:
    since = timezone.now() - min(timedelta(seconds=config.OIDC_RECHECK_SECONDS), lapse.period() / 2)
    return lapse.provider_identities().exclude(refresh_token="").filter(checked_at__lte=since, user__is_active=True)


def recheck_due() -> None:
    """Ask the provider, with their refresh tokens, about the users who are due. An unclear answer changes nothing."""
    if not (due := list(_due().order_by("checked_at")[:_CHECKS_A_PASS])):
        return
    try:
        metadata = discover()
    except ProviderFault as fault:
        logger.warning("The identity provider could not be asked who is still there: %.1000r", fault.message)
        for identity in due:
            _reserve(identity)
        return
    for identity in filter(_reserve, due):
        try:
            _recheck(identity, metadata)
        except ProviderFault as fault:
            logger.warning("The identity provider did not confirm %s: %.1000r", identity.user, fault.message)


def _reserve(identity: Identity) -> bool:
    """Become the one worker that asks. A provider may take a token that is used twice for stolen."""
    before, identity.checked_at = identity.checked_at, timezone.now()
    with single_write():
        return bool(Identity.objects.filter(pk=identity.pk, checked_at=before).update(checked_at=identity.checked_at))


def _locked(identity: Identity) -> Identity | None:
    """Load the row again, unless a sign-in has brought newer news meanwhile."""
    return Identity.objects.select_for_update().filter(pk=identity.pk, checked_at=identity.checked_at).first()


def _recheck(identity: Identity, metadata: Metadata) -> None:
    try:
        token = _cipher(identity).decrypt(identity.refresh_token).decode()
    except InvalidToken:
        _drop_token(identity, is_removal=False)
        return
    release_connection()
    status, answer = post_grant(metadata, {"grant_type": "refresh_token", "refresh_token": token})
    if status in (400, 401, 403) and answer.get("error") in _REFUSALS:
        _drop_token(identity, is_removal=not _merely_expired(identity, str(answer.get("error_description"))))
        return
    if status != 200 or not isinstance(answer.get("access_token"), str):
        raise ProviderFault(f"The token endpoint answered {status} {answer.get('error', '')}")
    with transaction.atomic():  # At once, because the token that was sent may be spent.
        if (kept := _locked(identity)) is None:
            return
        keep_refresh_token(kept, answer)
    release_connection()
    person = _person(kept, metadata, answer)
    with transaction.atomic():
        confirmed = _locked(kept)
        refusal = apply_claims(confirmed, person, Actor.of(confirmed.user, "system")) if confirmed else None
    if refusal and refusal.code == WITHHELD_CLAIM:
        raise ProviderFault(refusal.message)


def _merely_expired(identity: Identity, description: str) -> bool:
    """OAuth has one error for a token that expired and one that was revoked, so expiry counts only if it is stated."""
    if identity.refresh_expires_at and identity.refresh_expires_at <= timezone.now():
        return True
    words = set(re.findall("[a-z]+", description.lower()))
    return {"token", "expired"} <= words and words.isdisjoint({"or", "revoked"})


@transaction.atomic
def _drop_token(identity: Identity, *, is_removal: bool) -> None:
    if current := _locked(identity):
        current.refresh_token, current.refresh_expires_at = "", None
        current.save()
        if is_removal:
            lapse.end(current, lapse.Cause.REFUSED)


def _person(identity: Identity, metadata: Metadata, answer: dict[str, Any]) -> Person:
    if answer.get("id_token"):
        claims = _decode(answer["id_token"], metadata)
    elif identity.userinfo_suffices and "userinfo_endpoint" in metadata:
        claims = {"iss": identity.issuer, "sub": identity.subject}
    else:
        raise ProviderFault("It sent no ID token, and userinfo lacks the claims that decide their access.")
    userinfo = _userinfo(metadata, answer["access_token"]) if "userinfo_endpoint" in metadata else claims
    if not claims.get("sub") == userinfo.get("sub") == identity.subject:
        raise ProviderFault("It answered about another subject.")
    return Person(claims, userinfo)


def _decode(id_token: Any, metadata: Metadata) -> Claims:
    """Check it as at sign-in, where TLS to the token endpoint stands in for the signature."""
    checks: Any = {"verify_signature": False, "verify_iss": True, "verify_aud": True, "verify_exp": True}
    try:
        return jwt.decode(id_token, options=checks, issuer=metadata["issuer"], audience=config.OIDC_CLIENT_ID)
    except jwt.PyJWTError as error:
        raise ProviderFault(f"Its ID token is invalid: {error}") from None


def _userinfo(metadata: Metadata, access_token: str) -> Claims:
    try:
        with provider_session() as session:
            response = session.get(metadata["userinfo_endpoint"], headers={"Authorization": f"Bearer {access_token}"})
        response.raise_for_status()
        claims = response.json()
    except requests.RequestException as error:
        raise ProviderFault(f"Userinfo could not be read: {error}") from None
    return claims if isinstance(claims, dict) else {}
