# Sourced after lib.sh by the scripts that start a Postgres server.
# shellcheck shell=bash

POSTGRES_PROGRAMS=(initdb postgres pgbouncer)

# The packages are unpacked and not installed, since installing them would start two services.
postgres_from_debian() (
    command -v apt-get >/dev/null || return 1
    if [ "$(id -u)" = 0 ]; then apt-get update -qq || return 1; fi
    server=$(apt-cache depends postgresql | grep -om1 'postgresql-[0-9][0-9]*') || return 1
    # The libraries that this machine lacks, but for the large ones of the query compiler.
    mapfile -t libraries < <(apt-get install --simulate --no-install-recommends "$server" pgbouncer |
        awk '$1 == "Inst" && $2 ~ /^lib/ && $2 !~ /llvm|z3|perl/ { print $2 }')
    rm -rf "$1" && mkdir -p "$1/bin" && cd "$1" || return 1
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$server" pgbouncer "${libraries[@]}" ||
        return 1
    for package in *.deb; do dpkg -x "$package" . && rm "$package" || return 1; done
    for program in "$1"/usr/lib/postgresql/*/bin/{initdb,postgres} "$1/usr/sbin/pgbouncer"; do
        printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' \
            "$(printf '%s:' "$1"/usr/lib/*-linux-*)$1/usr/lib" "$program" >"bin/${program##*/}"
    done
    chmod +x bin/*
)

# conda-forge has no PgBouncer, so that one comes from the PATH.
postgres_from_conda_forge() {
    command -v micromamba >/dev/null && command -v pgbouncer >/dev/null || return 1
    rm -rf "$1"
    micromamba create --yes --quiet --prefix "$1" --override-channels --channel conda-forge \
        postgresql && ln -s "$(command -v pgbouncer)" "$1/bin/pgbouncer"
}

has_postgres() {
    local program
    for program in "${POSTGRES_PROGRAMS[@]}"; do
        "$1/bin/$program" --version >/dev/null 2>&1 || return 1
    done
}

# Puts Postgres and PgBouncer on the PATH, installing them if need be.
ensure_postgres() {
    local home=$CACHE/postgres
    # Postgres refuses to run as root. The tests then run it as nobody, who cannot enter /root.
    if [ "$(id -u)" = 0 ] && ! runuser -u nobody -- test -x "$ROOT"; then
        home=/var/cache/drift-guard-tests/postgres
    fi
    has_postgres "$home" || { postgres_from_debian "$home" && has_postgres "$home"; } ||
        { postgres_from_conda_forge "$home" && has_postgres "$home"; } ||
        fail "Postgres and PgBouncer are needed: install micromamba, and put pgbouncer on the PATH"
    export PATH=$home/bin:$PATH
    # The store reads libpq's variables, and the tests must not get the user's.
    unset "${!PG@}"
}
