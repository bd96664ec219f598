import os
import socket

import pytest

from profiles.exchange import ModelSpec
from profiles.gateway import RETRY_DELAYS
from tests.support.clouds import Clouds
from tests.support.gateway import MODELS
from tests.support.providers import Providers


@pytest.fixture(scope="session")
def _providers():
    return Providers()


@pytest.fixture
def providers(_providers, db, configure, monkeypatch):
    """Fails a test that tries to reach any other host, or Ollama's usual port. The attempt is stopped."""
    strays = []

    def guarded(function, address_in):
        def check(*arguments, **options):
            host, port = address_in(arguments)[:2]
            if host != "127.0.0.1" or port == 11434:
                strays.append((host, port))
                raise OSError("The test allows no such connection.")
            return function(*arguments, **options)

        return check

    monkeypatch.setattr(socket, "getaddrinfo", guarded(socket.getaddrinfo, lambda arguments: arguments))
    monkeypatch.setattr(socket.socket, "connect", guarded(socket.socket.connect, lambda arguments: arguments[1]))
    configure(CHAT_LLM_API_KEY="test-key-0123456789")
    _providers.reset()
    yield _providers
    assert strays == []


@pytest.fixture(scope="session")
def _clouds(tmp_path_factory):
    return Clouds(tmp_path_factory.mktemp("clouds"))


@pytest.fixture
def clouds(_clouds, providers, configure, monkeypatch):
    """Every cloud's library signs in at this server, and looks for no other credentials."""
    configure(CHAT_LLM_API_KEY="")
    for name in [name for name in os.environ if name.startswith(("AWS_", "AZURE_", "GOOGLE_", "VERTEX"))]:
        monkeypatch.delenv(name)
    for name, value in _clouds.environment.items():
        monkeypatch.setenv(name, value)
    _clouds.reset()
    return _clouds


@pytest.fixture
def spec(providers):
    """Makes the spec of a model behind the server of that shape."""

    def make(shape="openai", model=None, **fields):
        fields = {"base_url": providers.url(shape), "key_variable": "CHAT_LLM_API_KEY"} | fields
        return ModelSpec(model=model or MODELS[shape], **fields)

    return make


@pytest.fixture(params=MODELS)
def shape(request):
    return request.param


@pytest.fixture
def quick_retries(monkeypatch):
    for kind, delays in RETRY_DELAYS.items():
        monkeypatch.setitem(RETRY_DELAYS, kind, tuple(delay / 10_000 for delay in delays))
