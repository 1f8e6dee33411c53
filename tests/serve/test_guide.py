"""The `sh` blocks of docs/serve.md, with the real curl."""

import json
import re
import socket

import pytest
import trustme
from machine import ROOT

GUIDE = (ROOT / "docs/serve.md").read_text()
ADDRESS = "127.0.0.1:7411"
COMMIT = '4f2a "quoted";@x'


def run_jobs(machine, tests, times=1, flags="", scheme="http", **env):
    """Returns the lines that the jobs print, and the status of each. Only the port is changed."""
    assert f"[default: {ADDRESS}]" in " ".join(machine.run("drift-guard", "serve", "-h").split())
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    setup, job = re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL)
    assert "serve &" in setup and f"http://{ADDRESS}" in job
    setup = setup.replace("serve &", f"serve --listen {address} {flags} &")
    job = job.replace(f"http://{ADDRESS}", f"{scheme}://{address}")
    (machine.home / "run-tests").write_text(f"#!/bin/sh\n{tests}\n")
    (machine.home / "run-tests").chmod(0o755)
    script = f"{setup}trap 'kill $!; wait' EXIT\n" + f"({job}); printf '\\n%s\\n' $?\n" * times
    output = machine.run("sh", "-c", script, COMMIT=COMMIT, **env)
    return [json.loads(line) for line in output.splitlines() if line]


def test_a_red_build_is_reported_once_with_its_log(machine):
    printed = run_jobs(machine, "echo 'test_total FAILED' >&2; exit 3", times=2)

    assert printed == [{"outcome": "queued", "seq": 1}, 1, {"outcome": "duplicate", "seq": 1}, 1]
    (mail,) = machine.log("coder")
    assert (mail["sender"], mail["kind"]) == ("ci", "peer")
    assert mail["text"] == f"main is red at {COMMIT}"
    assert "test_total FAILED" in machine.run("drift-guard", "show", "coder", "1")


def test_a_green_build_sends_nothing(machine):
    assert run_jobs(machine, "echo passed") == [0]
    assert json.loads(machine.run("drift-guard", "status", "--json"))["agents"] == []


@pytest.mark.parametrize(
    "tests",
    [
        pytest.param("true", id="empty"),
        pytest.param(r"printf '\033[31mFAILED\033[0m\r\n'", id="coloured"),
        pytest.param(r"printf 'caf\351 \000 FAILED\n'", id="not text"),
        pytest.param("yes 'one more line of the log' | head -c 40000000", id="40 MB"),
    ],
)
def test_a_red_build_is_reported_whatever_its_log(machine, tests):
    assert run_jobs(machine, f"{tests}; exit 1") == [{"outcome": "queued", "seq": 1}, 1]


def test_a_red_build_is_reported_over_tls(machine):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(machine.home / "ca.pem")
    certificate.cert_chain_pems[0].write_to_path(machine.home / "cert.pem")
    certificate.private_key_pem.write_to_path(machine.home / "key.pem")

    flags = "--tls-cert cert.pem --tls-key key.pem"
    printed = run_jobs(
        machine, "echo FAILED; exit 1", flags=flags, scheme="https", CURL_CA_BUNDLE="ca.pem"
    )

    assert printed == [{"outcome": "queued", "seq": 1}, 1]
