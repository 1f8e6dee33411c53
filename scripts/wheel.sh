# Sourced after lib.sh by the suites that test the Python package.
# shellcheck shell=bash

# Without cached bytecode, each process that imports a framework compiles it again.
unset PYTHONDONTWRITEBYTECODE

# Builds the wheel, unless no source has changed since the last one. It uses the dev profile and
# target/, so that most of the work of the Rust suite is reused.
build_wheel() {
    local wheels=("$CACHE"/wheel/*.whl)
    local sources=(Cargo.toml Cargo.lock pyproject.toml crates/*/Cargo.toml crates/*/src crates/python/python)
    if [ -f "${wheels[0]}" ] && [ -z "$(find "${sources[@]}" -newer "$CACHE/wheel/started" | head -1)" ]; then
        return
    fi
    rm -rf "$CACHE/wheel"
    mkdir -p "$CACHE/wheel"
    touch "$CACHE/wheel/started"
    python_env build crates/python/requirements/build.txt
    "$CACHE/envs/build/bin/maturin" build --profile dev --interpreter "$CACHE/envs/build/bin/python" \
        --auditwheel skip --compression-method stored --out "$CACHE/wheel"
}

# wheel_env NAME REQUIREMENTS_FILE: as python_env, with the wheel installed.
wheel_env() {
    build_wheel
    python_env "$1" "$2"
    uv pip install --quiet --no-cache --reinstall --python "$CACHE/envs/$1/bin/python" "$CACHE"/wheel/*.whl
}
