"""Requests that schemathesis makes from /openapi.json, both valid and not."""

import sys
from pathlib import Path

HERE = Path(__file__).parent


def test_generated_requests_get_what_the_document_says(machine, url, token):
    machine.run(
        str(Path(sys.executable).with_name("schemathesis")),
        *("--config-file", str(HERE / "schemathesis.toml"), "run", f"{url}/openapi.json"),
        SCHEMATHESIS_HOOKS=str(HERE / "hooks.py"),
        TOKEN=token,
    )
