"""Django's settings for the tests. The developer's own variables and `.env` file play no part.

With SEIZU_TEST_MODE=cluster, the tests start a PostgreSQL behind PgBouncer, and a Redis, and run on those.
"""

import atexit
import contextlib
import gc
import os
import re
import shutil
import tempfile
from pathlib import Path

from tests.support.programs import free_port

gc.set_threshold(10_000)  # As the `seizu` command does.

_SETTING = re.compile(
    r"(SEIZU_(?!TEST_)|TELEMETRY_|OTEL_|CHAT_|NEO4J_|QUERY_|MCP_|OIDC_|RBAC_|ACTION_|API_REQUEST"
    r"|STATSD_|DATABASE_URL|REDIS_URL)|.*_API_(KEY|BASE)$"
)
for _name in list(filter(_SETTING.match, os.environ)):
    del os.environ[_name]
CLEAN_ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"}

_folder = Path(tempfile.mkdtemp(prefix="seizu-test-"))
atexit.register(shutil.rmtree, _folder, ignore_errors=True)
os.environ["SEIZU_DATA_DIR"] = str(_folder)
if os.environ.get("SEIZU_TEST_MODE") == "cluster":
    os.environ["DATABASE_URL"] = f"postgresql://seizu@127.0.0.1:{free_port()}/postgres"
    os.environ["REDIS_URL"] = f"redis://127.0.0.1:{free_port()}/0"
    os.environ["SEIZU_SECRET_KEY"] = "a key for tests only"

with contextlib.chdir(_folder):
    from seizu.settings import *  # noqa: F403
    from seizu.settings import DATABASES, INSTALLED_APPS

# The second is otherwise installed only with OIDC_ISSUER, which a test sets later.
INSTALLED_APPS.extend(["tests.support.probes", "allauth.socialaccount"])
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
if os.environ.get("SEIZU_TEST_MODE") != "cluster":
    DATABASES["default"]["TEST"] = {"NAME": _folder / "test.sqlite3"}
