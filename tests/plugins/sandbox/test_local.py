"""The limit on what all sandboxes on the disk take together."""

import pytest

from plugins.sandbox.interface import MEGABYTE
from plugins.sandbox.local import LocalBackend
from plugins.sandbox.monty import Monty
from seizu.core import runtime
from seizu.core.errors import Problem

MOST = 6 * MEGABYTE // 10


def test_all_sandboxes_share_one_limit_and_a_deletion_makes_room(configure, tmp_path):
    configure(SANDBOX_DIR=str(tmp_path), SANDBOX_TOTAL_DISK_MB=1)
    backend = LocalBackend(Monty())
    first, second = (runtime.run(backend.create()) for _ in range(2))
    for _ in range(2):
        runtime.run(first.write({"large": b"x" * MOST}))
    with pytest.raises(Problem, match="All sandboxes together are at their limit of 1 MB"):
        runtime.run(second.write({"large": b"x" * MOST}))
    code = f"from pathlib import Path\nPath('large').write_text('x' * {MOST})\nPath('small').write_text('x')"
    ran = runtime.run(second.run_python(code))
    assert ([file.path for file in ran.files], "All sandboxes together" in ran.notes[-1]) == (["small"], True)
    runtime.run(backend.remove(first.handle))
    assert "large" in [file.path for file in runtime.run(second.run_python(code)).files]
