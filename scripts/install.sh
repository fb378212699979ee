#!/bin/sh
# Installs haltpoint for one user, with or without Python on the machine. Run it again to upgrade.
set -eu

usage='Usage: sh install.sh [SOURCE]
SOURCE is a clone, a wheel or a git URL; by default, the clone that holds this script.
HALTPOINT_INSTALL_DIR and HALTPOINT_BIN_DIR move the environment and the command.'
fail() { printf 'install.sh: %s\n' "$1" >&2; exit 1; }

case ${1:-} in -h | --help) echo "$usage"; exit ;; -*) fail "$usage" ;; esac
[ $# -le 1 ] || fail "$usage"
source=${1:-$(dirname "$0")/..}
case $source in
    git+* | *://*.whl | *://*.tar.gz | *://*.zip) ;;
    *://*) source=git+$source ;;
    *)
        if [ -f "$source" ] || grep -qs '^name = "haltpoint"' "$source/pyproject.toml"; then
            # A bare name would be looked up in the package index.
            case $source in /*) ;; *) source=$PWD/$source ;; esac
        else
            case $source in
                *@*:*) source=git+ssh://${source%%:*}/${source#*:} ;;
                *) fail "$source is no clone of haltpoint. Give a clone, a wheel or a git URL." ;;
            esac
        fi
        ;;
esac
case $source in git+*) command -v git >/dev/null || fail "A git URL needs git. Install it, or give a wheel." ;; esac

home=${HALTPOINT_INSTALL_DIR:-${XDG_DATA_HOME:-$HOME/.local/share}/haltpoint}
bin=${HALTPOINT_BIN_DIR:-$HOME/.local/bin}
mkdir -p "$home" "$bin"
home=$(CDPATH='' cd "$home" && pwd)
venv=$home/venv
if [ -e "$bin/haltpoint" ] && [ "$(readlink "$bin/haltpoint")" != "$venv/bin/haltpoint" ]; then
    fail "$bin/haltpoint comes from another installation. Remove it, or set HALTPOINT_BIN_DIR."
fi

python=
for name in python3 python3.14 python3.13 python3.12 python3.11 python; do
    # Debian's Python lacks ensurepip until python3-venv is installed.
    if "$name" -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        python=$name
        break
    fi
done
uv=$(command -v uv || echo "$home/uv/uv")

if [ ! -x "$uv" ] && [ -n "$python" ]; then
    "$venv/bin/python" -m pip --version >/dev/null 2>&1 || "$python" -m venv --clear "$venv"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --force-reinstall "$source"
else
    if [ ! -x "$uv" ]; then
        echo "No Python 3.11 or newer was found. Fetching uv, which brings one, into $home/uv."
        url=https://astral.sh/uv/install.sh
        installer=$(curl -fsSL "$url" || wget -qO- "$url") ||
            fail "Cannot fetch $url with curl or wget. Install uv or Python 3.11, then run this again."
        printf '%s\n' "$installer" | UV_UNMANAGED_INSTALL=$home/uv sh
    fi
    "$venv/bin/python" -c '' 2>/dev/null || { rm -rf "$venv"; "$uv" venv --quiet --no-project --python '>=3.11' "$venv"; }
    "$uv" pip install --quiet --compile-bytecode --python "$venv/bin/python" --reinstall-package haltpoint "$source"
fi

ln -sf "$venv/bin/haltpoint" "$bin/haltpoint"
version=$("$bin/haltpoint" --version)
echo "Installed $version as $bin/haltpoint."
case :$PATH: in *:"$bin":*) ;; *) echo "$bin is not on PATH. Add it, or use the full path." ;; esac
echo "Next: haltpoint setup CLIENT (haltpoint setup --help lists the clients)."
