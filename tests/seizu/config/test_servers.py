import pytest
from pydantic import ValidationError

from seizu.config import Config
from seizu.config.servers import postgres_settings, sentinels_in

PRIMARY_ONLY = {"target_session_attrs": "read-write"}


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgres://me:p@s%2Fs,@db:6432/a%20b", ["a b", "me", "p@s/s,", "db", "6432", {}]),
        ("postgresql://%2Fvar%2FRun", ["seizu", "", "", "/var/Run", "", {}]),
        ("postgresql:///db?host=/tmp&assume_role=x", ["db", "", "", "", "", {"host": "/tmp", "assume_role": "x"}]),
        ("postgresql://a:5432,b:5433/db", ["db", "", "", "a,b", "5432,5433", PRIMARY_ONLY]),
        ("postgresql://[::1]:1,b,[::2]/db", ["db", "", "", "::1,b,::2", "1,,", PRIMARY_ONLY]),
        ("postgresql:///db?host=a,b", ["db", "", "", "", "", {"host": "a,b", **PRIMARY_ONLY}]),
        ("postgresql://a,b/db?target_session_attrs=any", ["db", "", "", "a,b", "", {"target_session_attrs": "any"}]),
    ],
)
def test_a_database_url_is_read(url, expected):
    config = Config(DATABASE_URL=url, REDIS_URL="redis://redis", SEIZU_SECRET_KEY="k")
    assert list(postgres_settings(config.DATABASE_URL).values()) == expected


def test_sentinels_and_their_primary_have_passwords_of_their_own_and_share_tls():
    found = sentinels_in("sentinels://me:one@a,[::1]:1/main?sentinel_password=two&ssl_ca_certs=ca.pem")
    assert (found.hosts, found.primary_name) == ([("a", 26379), ("::1", 1)], "main")
    tls = {"ssl": True, "ssl_cert_reqs": "required", "ssl_check_hostname": True, "ssl_ca_certs": "ca.pem"}
    assert (tls | {"password": "two"}).items() <= found.own_options.items()
    assert (tls | {"username": "me", "password": "one", "db": 0}).items() <= found.primary_options.items()


@pytest.mark.parametrize(
    ("name", "url", "advice"),
    [
        ("DATABASE_URL", "postgresql://me:sec/ret@a,b/db", "percent-encode any /"),
        ("DATABASE_URL", "mysql://db", "starts with postgresql://"),
        ("REDIS_URL", "redis://a,b/0", "only sentinel:// takes"),
        ("REDIS_URL", "sentinel://a:26379/0", "name the Sentinels and their primary"),
        ("REDIS_URL", "sentinel://a,/main", "name the Sentinels and their primary"),
        ("REDIS_URL", "sentinel://a:26379;sentinel://b:26379", "with commas"),
        ("REDIS_URL", "sentinel://a/main?password=x", "and not password"),
        ("REDIS_URL", "sentinel://a/main?ssl_ca_certs=ca.pem", "must start with sentinels://"),
    ],
)
def test_a_faulty_url_is_refused_with_its_cause(name, url, advice):
    with pytest.raises(ValidationError, match=advice):
        Config(**{name: url})
