# Sourced after lib.sh by the scripts that build a package.
# shellcheck shell=bash

# What they build runs on any Linux with this glibc or a later one. Node.js 20 needs the same.
GLIBC=2.28
PORTABLE_TARGET=${CARGO_TARGET_DIR:-$ROOT/target}/portable

# portably COMMAND...: runs it with Zig as cargo's C compiler and linker, since Zig can link against
# an older glibc than this machine has. Every package is built in target/portable, and so they share
# the work.
portably() {
    local tools=$CACHE/envs/build/bin host
    host=$(rustc --print host-tuple)
    [[ $host == *-linux-gnu ]] || fail "packages are built on Linux with glibc, not on $host"
    python_env build crates/python/requirements/build.txt
    local cc=$ROOT/scripts/portable-cc zig_target=${host%%-*}-linux-gnu.$GLIBC
    host=${host^^}
    env CC="$cc" "CARGO_TARGET_${host//-/_}_LINKER=$cc" ZIG_TOOLS="$tools" ZIG_TARGET="$zig_target" \
        CARGO_TARGET_DIR="$PORTABLE_TARGET" ZIG_GLOBAL_CACHE_DIR="$CACHE/zig" "$@"
}
