# Sourced after lib.sh by the suites that run the real coding agents.
# shellcheck shell=bash
# shellcheck source=scripts/plugins.sh
source scripts/plugins.sh

# Installs the agents.
ensure_coding_agents() {
    need npm "install Node.js 20 or later"
    local tests=tests/coding-agents programs=$CACHE/coding-agents

    if ! cmp -s "$tests/package-lock.json" "$programs/installed.json"; then
        mkdir -p "$programs"
        cp "$tests"/package{,-lock}.json "$programs"
        npm ci --prefix "$programs" --ignore-scripts --no-audit --no-fund --loglevel=error
        # The one install script that is needed: it puts Claude Code's binary in place.
        (cd "$programs/node_modules/@anthropic-ai/claude-code" && node install.cjs)
        cp "$tests/package-lock.json" "$programs/installed.json"
    fi
    ensure_plugin_packages
    ensure_node_for_pi
}
