"""Most tests talk HTTP to the real server and the real Celery worker, which run on threads of the test process."""

import gc
import logging
import queue
import signal
import threading
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
from django.conf import settings

from chat.models import Status, Turn
from chat.turns.leases import Runner
from chat.turns.steering import stop_turn
from plugins import registry
from profiles.client import litellm
from seizu.accounts.audit import OPERATOR
from seizu.accounts.models import User
from seizu.accounts.roles import add_user
from seizu.accounts.tokens import create_token
from seizu.celery import start_worker, worker_ready
from seizu.config import config
from tests.support.authorization import authority  # noqa: F401
from tests.support.client import Person
from tests.support.external import _upstream, inquisitive, upstream  # noqa: F401
from tests.support.fresh_rows import FreshRows
from tests.support.graph import import_graph  # noqa: F401
from tests.support.migrated import fill_sqlite
from tests.support.model import ScriptedModel
from tests.support.probes.apps import probe_tools
from tests.support.programs import eventually
from tests.support.receivers import mailbox, webhook  # noqa: F401
from tests.support.services import PgBouncer, Postgres, Redis

_HEAVY = ("Deployment", "Neo4j", "Postgres")

# A run that a script starts in the background ignores Ctrl-C, and so would every process that a test starts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    with ExitStack() as services:
        if config.is_cluster:
            postgres = services.enter_context(Postgres())
            services.enter_context(PgBouncer(postgres, urlsplit(config.DATABASE_URL).port))
            services.enter_context(Redis(urlsplit(config.REDIS_URL).port))
        else:
            fill_sqlite(settings.DATABASES["default"]["TEST"]["NAME"])
        yield
        # The server's threads outlive the services, and would log their loss below the summary.
        logging.disable(logging.CRITICAL)


@pytest.fixture(scope="session")
def django_db_keepdb():
    """The server's threads stay connected to the end, and the database's folder is thrown away anyway."""
    return True


@pytest.fixture(scope="session")
def _database(django_db_setup, django_db_blocker):
    django_db_blocker.unblock()
    return FreshRows()


@pytest.fixture
def db(_database):
    """Commits are real, because other threads must see them. The rows are put back afterwards."""
    yield
    for turn_id in Turn.objects.filter(status=Status.RUNNING).values_list("pk", flat=True):
        stop_turn(turn_id)
    eventually(lambda: not Runner.running and not Runner.claiming)
    _database.restore()


@pytest.fixture(scope="session")
def web_server(_database):
    from seizu.management.commands.serve import WebServer  # isort: skip
    from seizu.asgi import application

    ports = queue.Queue()
    server = WebServer(application, "127.0.0.1", 0, ports.put)
    threading.Thread(target=server.run, daemon=True).start()
    server.address = f"http://127.0.0.1:{ports.get(timeout=60)}"
    return server


@pytest.fixture(scope="session")
def _server(web_server):
    start_worker()
    assert worker_ready.wait(120)
    return web_server.address


@pytest.fixture
def site(_server, db):
    """The server's address. It has a worker but no beat: a test that needs a sweep runs the task."""
    return _server


@pytest.fixture
def configure(monkeypatch):
    """Change settings for one test."""

    def change(**values):
        for name, value in values.items():
            monkeypatch.setattr(config, name, value)

    return change


@pytest.fixture(scope="session")
def _model_server():
    litellm()  # On a busy machine its import would outlast the first test's wait for an answer.
    return ScriptedModel()


@pytest.fixture
def model(_model_server, configure):
    """The scripted model, set as the one to use. A test fails if the model had to refuse a history."""
    _model_server.reset()
    configure(CHAT_LLM_MODEL="openai/scripted", CHAT_LLM_BASE_URL=_model_server.url, CHAT_LLM_API_KEY="sk-test-secret")
    yield _model_server
    assert _model_server.refusals == []


@pytest.fixture
def unrepaired(configure):
    """For a scripted answer that fails a check: it is marked, and the model is not asked again."""
    configure(CHAT_LLM_REPAIR_ANSWERS=False)


@pytest.fixture
def probes(model):
    """Adds the tools `probe__read` and `probe__act`. Their keys gather in `model.probed`."""
    tools = probe_tools(model.probe_url)
    registry.register(*tools)
    yield
    registry.unregister(*tools)


@pytest.fixture(scope="session")
def _idp():
    from tests.support.oidc import Provider

    return Provider()


@pytest.fixture
def idp(_idp, site, configure, monkeypatch):
    """An OpenID provider, set as the one to use, whose claim `roles` names roles."""
    monkeypatch.setenv("AUTHLIB_INSECURE_TRANSPORT", "1")
    _idp.edits.clear()
    configure(**_idp.register(site), RBAC_ROLE_CLAIM="roles")
    return _idp


@pytest.fixture
def person(site):
    with ExitStack() as people:

        def create(name, role="seizu-editor"):
            user, _ = add_user(OPERATOR, name, role)
            client = people.enter_context(Person(site, create_token(OPERATOR, user), name))
            client.user = user
            return client

        yield create


@pytest.fixture
def alice(person):
    """An editor, and the owner of whatever a test makes."""
    return person("alice")


@pytest.fixture
def bob(person):
    """Another editor, who should reach nothing of Alice's."""
    return person("bob")


@pytest.fixture
def viewer(person):
    return person("vera", "seizu-viewer")


@pytest.fixture
def admin(person):
    """Holds the admin role, and is no superuser."""
    return person("adam", "seizu-admin")


@pytest.fixture
def root(person):
    """A superuser."""
    root = person("root", "seizu-admin")
    User.objects.filter(pk=root.user.pk).update(is_superuser=True)
    return root


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests run in one process, and so do all that share a Neo4j. The longest start first."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("neo4j" if _shares_neo4j(item) else str(item.path)))
    items.sort(key=lambda item: (not _shares_neo4j(item), not _starts_processes(item)))
    gc.freeze()


def _shares_neo4j(item):
    return "neo4j" in item.fixturenames or "neo4j" in item.name or "shared_neo4j" in vars(item.module)


def _starts_processes(item):
    return bool(item.get_closest_marker("follows_mode")) or not vars(item.module).keys().isdisjoint(_HEAVY)
