# Sourced after lib.sh by the scripts that test or check the npm package.
# shellcheck shell=bash

# shellcheck source=scripts/portable.sh
source scripts/portable.sh

NODE_PACKAGE=$ROOT/crates/node

# Installs the frameworks and the TypeScript tools, unless the lock file is as it was.
ensure_node_modules() {
    need npm "install Node.js 20 or later"
    local installed=$NODE_PACKAGE/node_modules/.installed.json
    cmp -s "$NODE_PACKAGE/package-lock.json" "$installed" && return
    npm ci --prefix "$NODE_PACKAGE" --ignore-scripts --no-audit --no-fund --loglevel=error
    cp "$NODE_PACKAGE/package-lock.json" "$installed"
}

# Checks ts/ and compiles it to dist/, unless no source has changed since the last time.
compile_node_package() {
    local compiled=$CACHE/node-compiled
    local sources=("$NODE_PACKAGE"/{ts,compile,tsconfig.json,package-lock.json})
    if [ -f "$compiled" ] && [ -d "$NODE_PACKAGE/dist" ] &&
        [ -z "$(find "${sources[@]}" -newer "$compiled" -print -quit)" ]; then
        return
    fi
    mkdir -p "$CACHE" && rm -f "$compiled"
    touch "$compiled.started"
    "$NODE_PACKAGE/compile"
    mv "$compiled.started" "$compiled"
}

# build_node_addon PROFILE: puts the addon at native/PLATFORM-ARCH/drift-guard.node.
build_node_addon() {
    local built=$PORTABLE_TARGET/${1/#dev/debug}/libdrift_guard_node.so
    local home
    home=$NODE_PACKAGE/native/$(node --print 'process.platform + "-" + process.arch')
    # With the command named too, the dependencies get the wheel's features and are not built again.
    portably cargo build --locked --profile "$1" --package drift-guard-node --package drift-guard --lib
    cmp -s "$built" "$home/drift-guard.node" && return
    mkdir -p "$home"
    # By a rename, since a running process may have the old one loaded.
    cp "$built" "$home/new" && mv "$home/new" "$home/drift-guard.node"
}

# ensure_node_package [PROFILE]: installs and builds what is out of date. The profile is cargo's.
ensure_node_package() {
    ensure_node_modules
    compile_node_package
    build_node_addon "${1:-dev}"
}
