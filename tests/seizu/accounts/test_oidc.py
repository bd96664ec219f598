import subprocess
import sys
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import flask
import jwt
import pytest
from django.contrib.auth.models import Group
from django.contrib.sessions.models import Session
from django.utils import timezone

from seizu.accounts.audit import OPERATOR
from seizu.accounts.models import AuditEvent, Identity, User
from seizu.accounts.roles import add_user
from seizu.accounts.tokens import create_token
from seizu.config import Config
from tests.support.commands import run_command
from tests.support.programs import free_port
from tests.support.settings import CLEAN_ENVIRONMENT
from tests.support.visitor import Visitor

VIEWER, EDITOR, ADMIN = "seizu-viewer", "seizu-editor", "seizu-admin"
DISCOVERY, TOKEN = "/.well-known/openid-configuration", "/oauth2/token"


@pytest.fixture
def visitor(site):
    with Visitor(site) as client:
        yield client


def way_back(visitor, query="", **form):
    """Go to the provider and answer its form. Return the address to which it sends the browser."""
    onward = visitor.open(f"/accounts/oidc/login/{query}").headers["Location"]
    return visitor.post(onward, data=form).headers["Location"]


@pytest.fixture
def sign_in(idp, visitor):
    def as_subject(subject="s1", query="", **claims):
        visitor.cookies.clear()
        idp.knows(subject, **claims)
        return visitor.get(way_back(visitor, query, sub=subject))

    return as_subject


def user_of(subject="s1"):
    return Identity.objects.get(subject=subject).user


def roles_of(subject="s1"):
    return set(user_of(subject).groups.values_list("name", flat=True))


def in_id_token(**claims):
    def edit(answer):
        issued = jwt.decode(answer["id_token"], options={"verify_signature": False})
        return answer | {"id_token": jwt.encode(issued | claims, "k" * 32)}

    return edit


def in_the_clear(answer):
    """Redirect to the provider's own port, by a spelling of its address that does not count as loopback."""
    return flask.redirect(flask.request.url.replace("127.0.0.1", "127.1"), 307)


def test_roles_follow_the_claim_in_every_shape(sign_in, configure):
    configure(RBAC_DEFAULT_ROLE=VIEWER)
    for name, claims, expected in [
        ("roles", {"roles": [ADMIN, EDITOR, "payroll", 7, None, "nul\0"]}, {ADMIN, EDITOR}),
        ("roles", {"roles": EDITOR}, {EDITOR}),
        ("roles", {}, {VIEWER}),
        ("roles", {"roles": {ADMIN: {"1": "example.com"}}}, {ADMIN}),
        ("roles", {"roles": f"former {ADMIN}"}, {VIEWER}),
        ("roles", {"roles": [ADMIN.upper()]}, {VIEWER}),
        ("access.my.app.roles", {"access": {"my": 1, "my.app": {"roles": [EDITOR]}}}, {EDITOR}),
        ("https://example.com/roles", {"https://example.com/roles": [ADMIN]}, {ADMIN}),
        ("", {"roles": [ADMIN], "": [ADMIN]}, {VIEWER}),
    ]:
        configure(RBAC_ROLE_CLAIM=name)
        assert (sign_in(**claims).status_code, roles_of()) == (302, expected), claims
    assert User.objects.count() == 1
    last = AuditEvent.objects.filter(action="user.roles_from_claim").latest("pk")
    assert last.details == {"added": [VIEWER], "removed": [ADMIN], "kept": []}


def test_the_id_token_is_read_before_userinfo(sign_in, idp, configure):
    configure(RBAC_DEFAULT_ROLE=VIEWER)
    idp.edits["/userinfo"] = lambda claims: claims | {"roles": [ADMIN]}
    for claims, expected in [({}, ADMIN), ({"roles": [EDITOR]}, EDITOR), ({"roles": []}, VIEWER)]:
        sign_in(**claims)
        assert roles_of() == {expected}
    idp.edits[DISCOVERY] = lambda it: {name: value for name, value in it.items() if name != "userinfo_endpoint"}
    sign_in(roles=EDITOR)
    assert roles_of() == {EDITOR}


def test_a_role_given_by_hand_stays(sign_in):
    sign_in(roles=[ADMIN])
    user_of().groups.add(Group.objects.get(name=EDITOR))
    for claimed, expected in [([ADMIN, EDITOR], {ADMIN, EDITOR}), ([], {EDITOR})]:
        sign_in(roles=claimed)
        assert roles_of() == expected
    sign_in(roles=[ADMIN])
    add_user(OPERATOR, user_of().username, ADMIN)
    sign_in()
    assert roles_of() == {ADMIN}


def test_a_name_or_email_links_to_no_one(sign_in, idp, configure):
    configure(RBAC_DEFAULT_ROLE=VIEWER)
    local, _ = add_user(OPERATOR, "dana", ADMIN)
    User.objects.update(email="dana@example.com")
    Identity.objects.create(user=local, issuer="https://other.example", subject="s2")
    for subject, is_verified in (("s1", True), ("s2", False)):
        sign_in(subject, preferred_username="Dana", email="dana@example.com", email_verified=is_verified)
    first, second = (each.user for each in Identity.objects.filter(issuer=idp.issuer).order_by("subject"))
    assert len({user.username.lower() for user in (local, first, second)}) == 3
    assert (first.email, second.email, first.groups.get().name) == ("dana@example.com", "", VIEWER)
    sign_in("s1", preferred_username="renamed", given_name="Dana")
    assert (user_of().username, user_of().first_name) == (first.username, "Dana")
    sign_in("s3", preferred_username=" Zoë <b>\0" + "x" * 300)
    user_of("s3").full_clean()


def test_an_identity_that_a_superuser_set_signs_in_as_its_user(sign_in, idp, alice):
    Identity.objects.create(user=alice.user, issuer=idp.issuer, subject="s1")
    sign_in(preferred_username="other")
    assert (User.objects.get().last_login is not None, roles_of()) == (True, {EDITOR})


def test_without_a_role_or_when_deactivated_no_one_gets_in(sign_in, visitor):
    assert [sign_in(subject).status_code for subject in ("s1", "s2")] == [403, 403]
    assert (User.objects.count(), AuditEvent.objects.filter(outcome="no_role").count()) == (0, 1)
    sign_in(roles=EDITOR)
    token = {"Authorization": f"Bearer {create_token(OPERATOR, user_of())}"}
    assert visitor.get("/reports", headers=token).status_code == 200
    assert ("no role" in sign_in().text, visitor.is_signed_in) == (True, False)
    assert "gives the account no role" in visitor.get("/reports", headers=token).json()["error"]["message"]
    User.objects.update(is_active=False)
    assert ("deactivated" in sign_in(roles=ADMIN).text, visitor.is_signed_in, roles_of()) == (True, False, set())


def test_everyone_must_have_the_required_claims(sign_in, visitor, configure):
    configure(RBAC_DEFAULT_ROLE=VIEWER)
    for required, claims, status in [
        ("hd=example.com", {"roles": ADMIN}, 403),
        ("hd=example.com", {"hd": "example.com.evil.example"}, 403),
        ("hd=example.com,hd=example.org", {"hd": "example.org"}, 302),
        ("hd=example.com,org.teams=sec", {"hd": "example.com", "org": {"teams": ["ops"]}}, 403),
        ("hd=example.com,org.teams=sec", {"hd": "example.com", "org": {"teams": ["ops", "sec"]}}, 302),
        ("staff=true,level=2,dn=cn=sec", {"staff": True, "level": 2, "dn": "cn=sec"}, 302),
        ("staff=true", {"staff": False}, 403),
        ("email=dana@example.com", {"email": "dana@example.com"}, 403),
        ("email=dana@example.com", {"email": "dana@example.com", "email_verified": True}, 302),
    ]:
        configure(OIDC_REQUIRED_CLAIMS=Config(OIDC_REQUIRED_CLAIMS=required).OIDC_REQUIRED_CLAIMS)
        assert (sign_in(**claims).status_code, visitor.is_signed_in) == (status, status == 302), (required, claims)
    assert AuditEvent.objects.get(outcome="missing_claim", user_id=None).details["lacks"] == ["hd"]
    User.objects.update(is_superuser=True)
    assert sign_in(roles=ADMIN).status_code == 403


def test_a_refresh_token_is_asked_for_in_the_way_that_the_provider_takes(idp, visitor):
    def asked():
        query = parse_qs(urlsplit(visitor.open("/accounts/oidc/login/").headers["Location"]).query)
        return "offline_access" in query["scope"][0].split(), query.get("access_type")

    assert asked() == (False, ["offline"])
    idp.edits[DISCOVERY] = lambda it: it | {"scopes_supported": ["openid", "offline_access"]}
    assert asked() == (True, None)


def test_the_session_is_short_and_no_password_outlives_it(sign_in, visitor):
    assert sign_in(query="?next=https://elsewhere.example/", roles=ADMIN).headers["Location"] == "/"
    ends = Session.objects.get(pk=visitor.cookies["sessionid"]).expire_date
    assert timedelta(hours=11) < ends - timezone.now() <= timedelta(hours=12)
    response = visitor.submit("/accounts/password/set/", password1="tide and time", password2="tide and time")
    assert (response.status_code, user_of().has_usable_password()) == (403, False)
    assert visitor.open(f"/admin/accounts/user/{user_of().pk}/password/").status_code == 403


def test_an_answer_that_cannot_be_trusted_signs_no_one_in(sign_in, idp, visitor, caplog):
    for path, edit, cause in [
        (TOKEN, in_id_token(aud="another-client"), "Audience"),
        (TOKEN, in_id_token(iss="https://other.example"), "issuer"),
        (TOKEN, in_id_token(exp=1), "expired"),
        (TOKEN, in_id_token(nonce="another"), "nonce"),
        (TOKEN, in_id_token(sub=""), "`sub`"),
        (TOKEN, lambda answer: answer | {"id_token": None}, "no ID token"),
        (TOKEN, lambda answer: ({"error": "invalid_client"}, 401), "invalid_client"),
        ("/userinfo", lambda claims: claims | {"sub": "another"}, "different subjects"),
        ("/userinfo", lambda claims: ("Down", 503), "503"),
        (TOKEN, in_the_clear, "not https"),
        ("/userinfo", in_the_clear, "not https"),
    ]:
        idp.edits = {path: edit}
        caplog.clear()
        assert (sign_in().status_code, visitor.is_signed_in, cause in caplog.text) == (502, False, True), cause
    assert not User.objects.exists()


def test_a_way_back_works_once_and_in_one_browser(idp, visitor, site):
    idp.knows("s1", roles=VIEWER)
    assert "canceled" in visitor.get(way_back(visitor, action="deny")).text
    address = way_back(visitor, sub="s1")
    with Visitor(site) as other:
        assert (other.get(address).status_code, other.is_signed_in) == (400, False)
    assert [visitor.get(address).status_code for _ in range(2)] == [302, 400]


def test_passwords_work_while_the_provider_is_down(idp, visitor, configure):
    configure(OIDC_ISSUER=f"http://127.0.0.1:{free_port()}")
    response = visitor.open("/accounts/oidc/login/")
    assert (response.status_code, "could not reach" in response.text) == (502, True)
    add_user(OPERATOR, "dana", ADMIN, "tide and time 42")
    visitor.sign_in("dana", "tide and time 42")
    assert visitor.is_signed_in


def test_naming_a_role_is_a_grant(person, admin, configure):
    def create(who, name, *permissions):
        return who.post("/roles", json={"name": name, "permissions": permissions})

    Group.objects.get(name=ADMIN).user_set.update(is_superuser=True)
    browsing = create(admin, "browsing", "web:access").json()
    create(admin, "role-keeper", "roles:read", "roles:write")
    keeper, path = person("kim", "role-keeper"), f"/roles/{browsing['role_id']}"
    assert keeper.patch(path, json={"description": "Reads the web."}).status_code == 200
    assert "web:access" in keeper.patch(path, json={"name": "everyone"}).json()["error"]["message"]
    assert create(keeper, "before", "roles:read").status_code == 201
    configure(OIDC_ISSUER="https://idp.example")
    assert "users:write" in create(keeper, "everyone", "roles:read").json()["error"]["message"]


def test_the_doctor_names_what_is_wrong(idp, configure):
    def said():
        result = run_command("doctor", "oidc")
        return result.returncode, result.stdout

    status, text = said()
    assert (status, "accepts the client" in text, "/accounts/oidc/callback/" in text) == (0, True, True), text
    for settings, edit, cause in [
        ({"RBAC_DEFAULT_ROLE": "seizu-veiwer"}, None, "RBAC_DEFAULT_ROLE"),
        ({"OIDC_CLIENT_SECRET": "wrong"}, None, "OIDC_CLIENT_SECRET"),
        ({}, lambda it: it | {"issuer": "https://other.example"}, "calls itself 'https://other.example'"),
        ({}, lambda it: it | {"token_endpoint": None}, "token_endpoint must be an https address"),
        ({}, lambda it: "<html>", "is not JSON"),
        ({}, in_the_clear, "not https"),
        ({"OIDC_ISSUER": f"http://127.0.0.1:{free_port()}"}, None, "could not be read"),
    ]:
        configure(**settings)
        idp.edits = {DISCOVERY: edit}
        status, text = said()
        assert (status, cause in text) == (1, True), text


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"OIDC_ISSUER": "https://idp.example"}, "OIDC_CLIENT_ID"),
        ({"OIDC_CLIENT_ID": "seizu"}, "OIDC_ISSUER"),
        ({"OIDC_ISSUER": "http://idp.example", "OIDC_CLIENT_ID": "seizu"}, "https"),
        ({"OIDC_REQUIRED_CLAIMS": "hd"}, "claim=value"),
        ({"OIDC_REQUIRED_CLAIMS": "hd="}, "claim=value"),
    ],
)
def test_half_a_set_up_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Config(**settings)


def test_without_a_provider_nothing_of_it_is_offered_or_imported(visitor, tmp_path):
    assert "single sign-on" not in visitor.open("/accounts/login/").text
    assert [visitor.open(f"/accounts/oidc/{step}/").status_code for step in ("login", "callback")] == [404, 404]
    script = "import django, sys; django.setup(); import seizu.accounts.pages; print(*sys.modules)"
    env = CLEAN_ENVIRONMENT | {"DJANGO_SETTINGS_MODULE": "seizu.settings", "SEIZU_DATA_DIR": str(tmp_path)}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=env, cwd=tmp_path, text=True).split()
    assert "seizu.accounts.pages" in loaded
    assert [name for name in loaded if name.startswith("allauth.socialaccount")] == []
