"""The recipes' settings, against a mock that sends claims as each provider documents them."""

import pytest

from tests.seizu.accounts.test_oidc import (  # noqa: F401
    EDITOR,
    VIEWER,
    roles_of,
    sign_in,
    user_of,
    visitor,
)
from tests.support.manual import settings_under

# ruff: noqa: F811
ADDRESS = "dana@example.com"


@pytest.fixture
def follow(idp, configure):
    def recipe(name):
        settings = settings_under(f"identity-providers.md#{name}")
        mocked = ("OIDC_ISSUER", "OIDC_CLIENT_ID", "OIDC_CLIENT_SECRET")
        configure(**{"RBAC_ROLE_CLAIM": ""} | {name: value for name, value in settings.items() if name not in mocked})

    return recipe


def test_okta_is_asked_for_groups_and_sends_them_in_userinfo(follow, sign_in, idp, visitor):
    follow("okta")
    assert "groups" in visitor.open("/accounts/oidc/login/").headers["Location"]
    assert sign_in().status_code == 403
    idp.edits["/userinfo"] = lambda claims: claims | {"groups": [EDITOR], "email": ADDRESS, "email_verified": True}
    sign_in()
    assert (roles_of(), user_of().email) == ({EDITOR}, ADDRESS)


@pytest.mark.parametrize(
    ("vouching", "kept"),
    [
        ({"xms_edov": True}, ADDRESS),
        ({"xms_edov": False}, ""),
        ({}, ""),
        ({"xms_edov": True, "email_verified": False}, ""),
    ],
)
def test_entra_sends_app_roles_and_vouches_for_an_address_in_its_own_way(follow, sign_in, idp, vouching, kept):
    follow("entra")
    idp.edits["/userinfo"] = lambda claims: {"sub": claims["sub"], "email": "unchecked@example.org"}
    sign_in(roles=[EDITOR], email=ADDRESS, **vouching)
    assert (roles_of(), user_of().email) == ({EDITOR}, kept)


def test_google_admits_only_the_domain(follow, sign_in):
    follow("google")
    for outsider in ({}, {"hd": "example.org"}):
        assert sign_in(email=ADDRESS, email_verified=True, **outsider).status_code == 403
    sign_in(email=ADDRESS, email_verified=True, hd="example.com")
    assert roles_of() == {VIEWER}


def test_keycloak_without_its_mapper_is_told_apart_from_a_user_without_a_role(follow, sign_in):
    follow("keycloak")
    assert "no claim “realm_access.roles”" in sign_in().text
    assert "no claim" not in sign_in(realm_access={"roles": ["offline_access"]}).text
    sign_in(realm_access={"roles": [EDITOR]})
    assert roles_of() == {EDITOR}
    assert "no claim" in sign_in().text
