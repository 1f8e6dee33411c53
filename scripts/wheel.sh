# Sourced after lib.sh by the suites that test the Python package.
# shellcheck shell=bash

# shellcheck source=scripts/portable.sh
source scripts/portable.sh

# Without cached bytecode, each process that imports a framework compiles it again.
unset PYTHONDONTWRITEBYTECODE

# build_wheel PROFILE: builds the wheel in .cache/wheel/PROFILE, unless no source has changed since.
build_wheel() {
    local out=$CACHE/wheel/$1
    local wheels=("$out"/*.whl)
    local sources=(Cargo.toml Cargo.lock pyproject.toml crates/*/Cargo.toml crates/*/src crates/python/{backend,python})
    if [ -f "${wheels[0]}" ] &&
        [ -z "$(find "${sources[@]}" -name __pycache__ -prune -o -type f -newer "$out/started" -print -quit)" ]; then
        return
    fi
    rm -rf "$out"
    mkdir -p "$out"
    touch "$out/started"
    ensure_uv
    PATH=$CACHE/envs/build/bin:$PATH portably uv build --wheel --no-build-isolation --no-create-gitignore \
        --python "$CACHE/envs/build/bin/python" --out-dir "$out" --config-setting \
        "maturin.build-args=--profile $1 --compatibility manylinux_${GLIBC/./_} --auditwheel check --compression-method stored"
}

# wheel_env NAME REQUIREMENTS_FILE [PROFILE]: as python_env, with the wheel installed.
wheel_env() {
    build_wheel "${3:-dev}"
    python_env "$1" "$2"
    uv pip install --quiet --no-cache --reinstall --python "$CACHE/envs/$1/bin/python" "$CACHE/wheel/${3:-dev}"/*.whl
}
