# Sourced after lib.sh by the scripts that run or check the plugins for OpenCode and pi.
# shellcheck shell=bash

PLUGIN_TOOLS=$CACHE/coding-agents-with-plugins

# Installs both agents, their types and the TypeScript tools.
ensure_plugin_packages() {
    need npm "install Node.js 20 or later"
    local source=tests/coding-agents/with-plugins
    cmp -s "$source/package-lock.json" "$PLUGIN_TOOLS/installed.json" && return
    mkdir -p "$PLUGIN_TOOLS"
    cp "$source"/package{,-lock}.json "$PLUGIN_TOOLS"
    npm ci --prefix "$PLUGIN_TOOLS" --ignore-scripts --no-audit --no-fund --loglevel=error
    # The one install script that is needed: it puts OpenCode's binary in place.
    (cd "$PLUGIN_TOOLS/node_modules/opencode-ai" && node postinstall.mjs)
    cp "$source/package-lock.json" "$PLUGIN_TOOLS/installed.json"
}

runs_pi() {
    [ "$(printf '%s\n' v22.19.0 "$("$1" --version 2>/dev/null)" | sort -V | head -1)" = v22.19.0 ]
}

# Puts a Node.js that is new enough for pi at node/bin/node.
ensure_node_for_pi() {
    local home=$PLUGIN_TOOLS/node
    runs_pi "$home/bin/node" && return
    rm -rf "$home"
    if runs_pi node; then
        mkdir -p "$home/bin"
        ln -s "$(node --print process.execPath)" "$home/bin/node"
    else
        need micromamba "pi needs Node.js 22.19 or later; install that, or micromamba"
        micromamba create --yes --quiet --prefix "$home" --override-channels \
            --channel conda-forge nodejs=22
    fi
}
