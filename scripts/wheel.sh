# Sourced after lib.sh by the suites that test the Python package.
# shellcheck shell=bash

# Without cached bytecode, each process that imports a framework compiles it again.
unset PYTHONDONTWRITEBYTECODE

# build_wheel PROFILE: builds the wheel, unless no source has changed since the last one. It uses
# target/, so that with the dev profile most of the work of the Rust suite is reused.
build_wheel() {
    local out=$CACHE/wheel/$1
    local wheels=("$out"/*.whl)
    local sources=(Cargo.toml Cargo.lock pyproject.toml crates/*/Cargo.toml crates/*/src crates/python/python)
    if [ -f "${wheels[0]}" ] && [ -z "$(find "${sources[@]}" -newer "$out/started" | head -1)" ]; then
        return
    fi
    rm -rf "$out"
    mkdir -p "$out"
    touch "$out/started"
    python_env build crates/python/requirements/build.txt
    "$CACHE/envs/build/bin/maturin" build --profile "$1" --interpreter "$CACHE/envs/build/bin/python" \
        --auditwheel skip --compression-method stored --out "$out"
}

# wheel_env NAME REQUIREMENTS_FILE [PROFILE]: as python_env, with the wheel installed.
wheel_env() {
    build_wheel "${3:-dev}"
    python_env "$1" "$2"
    uv pip install --quiet --no-cache --reinstall --python "$CACHE/envs/$1/bin/python" "$CACHE/wheel/${3:-dev}"/*.whl
}
