# Sourced by the other scripts. Sets $root and $venv, and defines prepare, which makes .venv when it is
# missing or stale. The usual case, where nothing has changed, starts no Python.
root=$(CDPATH='' cd -- "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.venv

installed() {
    [ "$venv/stamps/$1" -nt "$root/pyproject.toml" ] && [ "$venv/stamps/$1" -nt "$root/constraints.txt" ] &&
        read -r stamped <"$venv/stamps/$1" && [ "$stamped" = "$root" ]
}

install_parts() {
    for python in python3 python3.14 python3.13 python3.12 python3.11 python; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            "$python" "$root/scripts/install.py" "$@" </dev/null >&2 || exit
            return
        fi
    done
    echo "Tuffy needs Python 3.11 or newer, and found none. Install it, then run this again." >&2
    exit 1
}

# prepare [--background] PART...: install.py describes them.
prepare() {
    for part; do
        if [ "$part" != --background ] && { [ ! -x "$venv/bin/python" ] || ! installed "$part"; }; then
            install_parts "$@"
            return
        fi
    done
}
