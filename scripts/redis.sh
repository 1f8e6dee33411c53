# Sourced after lib.sh by the scripts that start a Redis server.
# shellcheck shell=bash

# Debian's redis-server package adds only a service, which nobody asked for, and this link: the
# program itself is in redis-tools.
redis_from_debian() {
    command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] || return 1
    apt-get update -qq &&
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends redis-tools &&
        mkdir -p "$CACHE/redis/bin" &&
        ln -sf /usr/bin/redis-check-rdb "$CACHE/redis/bin/redis-server"
}

redis_from_conda_forge() {
    command -v micromamba >/dev/null || return 1
    rm -rf "$CACHE/redis"
    micromamba create --yes --quiet --prefix "$CACHE/redis" --override-channels \
        --channel conda-forge 'redis-server>=7'
}

# The cluster test needs version 7.
has_redis() {
    hash -r
    [[ $(redis-server --version 2>/dev/null) =~ v=([0-9]+) ]] && [ "${BASH_REMATCH[1]}" -ge 7 ]
}

# Puts redis-server on the PATH, installing it if need be.
ensure_redis() {
    export PATH=$CACHE/redis/bin:$PATH
    has_redis || { redis_from_debian && has_redis; } || { redis_from_conda_forge && has_redis; } ||
        fail "redis-server 7 or later is needed: put it on the PATH, or install micromamba"
}
