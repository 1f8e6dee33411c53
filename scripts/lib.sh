# Sourced by the scripts: moves to the repository's root, and installs tools under .cache/.
# shellcheck shell=bash
set -euo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=$ROOT/.cache
cd "$ROOT"

fail() {
    echo "error: $*" >&2
    exit 1
}

# need PROGRAM HOW_TO_GET_IT
need() {
    command -v "$1" >/dev/null || fail "$1 is needed: $2"
}

# Puts uv on the PATH. It sets up the Python environments in seconds, where pip takes minutes.
ensure_uv() {
    if [ ! -x "$CACHE/uv/bin/uv" ]; then
        need python3 "install Python 3.11 or later"
        python3 -m pip install --quiet --root-user-action=ignore --target "$CACHE/uv" "uv==0.13.15"
    fi
    # The system's certificates, as pip uses them; and never a Python that uv downloads itself.
    export PATH=$CACHE/uv/bin:$PATH UV_SYSTEM_CERTS=1 UV_PYTHON_DOWNLOADS=never
}

# python_env NAME REQUIREMENTS_FILE: makes .cache/envs/NAME, or brings it up to date.
python_env() {
    ensure_uv
    local env=$CACHE/envs/$1
    [ -x "$env/bin/python" ] || uv venv --quiet --python "${PYTHON:-python3}" "$env"
    uv pip install --quiet --python "$env/bin/python" --requirement "$2"
}

# Sets DRIFT_GUARD_BINARY to the command and DRIFT_GUARD_SCRIPTED_MODEL to the model, unless they are
# given. Both are built as the rust suite builds them, so that after that suite this is free.
build_programs() {
    local built=${CARGO_TARGET_DIR:-$ROOT/target}/debug
    if [ -z "${DRIFT_GUARD_BINARY:-}" ] || [ -z "${DRIFT_GUARD_SCRIPTED_MODEL:-}" ]; then
        cargo test --quiet --locked --all-features --no-run --test cli --test model
    fi
    export DRIFT_GUARD_BINARY=${DRIFT_GUARD_BINARY:-$built/drift-guard}
    export DRIFT_GUARD_SCRIPTED_MODEL=${DRIFT_GUARD_SCRIPTED_MODEL:-$built/scripted-model}
}
