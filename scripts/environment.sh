# Sourced by the other scripts. Moves to the repository's root, and offers the functions below.
set -euo pipefail
CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]}")/.."

# Prints the first of $PYTHON, or else of the usual names, that is Python 3.11 or newer.
find_python() {
    local python candidates=(python3 python3.1{1..9} python)
    [[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
            echo "$python"
            return
        fi
    done
    echo "pipec needs Python 3.11 or newer. Install it, or set PYTHON to its path." >&2
    return 1
}

# Installs the project in .venv, with the extra named by $1 if there is one, and puts .venv on PATH.
use_environment() {
    local target=".${1:+[$1]}" stamp=".venv/installed${1:+-$1}" python wanted
    # A virtual environment holds absolute paths, so it does not survive a move.
    if [[ ! -x .venv/bin/python || ! -x .venv/bin/pip || (-f .venv/root && $(<.venv/root) != "$PWD") ]]; then
        python=$(find_python)
        "$python" -m venv --clear .venv
    fi
    echo "$PWD" >.venv/root
    export PATH="$PWD/.venv/bin:$PATH"

    wanted=$(cat pyproject.toml constraints.txt)
    if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
        echo "Installing pipec in .venv" >&2
        rm -f .venv/installed*
        python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable "$target"
        # An extra includes the plain install.
        echo "$wanted" | tee .venv/installed >"$stamp"
    fi
}

# Installs the JavaScript's linter and type checker in node_modules, and puts them on PATH.
use_node_modules() {
    if ! command -v npm >/dev/null; then
        echo "Checking the JavaScript needs Node.js 20 or newer, with npm. Install it, and run this again." >&2
        return 1
    fi
    if ! cmp -s package-lock.json node_modules/installed; then
        echo "Installing ESLint and TypeScript in node_modules" >&2
        npm ci --silent --no-audit --no-fund
        cp package-lock.json node_modules/installed
    fi
    export PATH="$PWD/node_modules/.bin:$PATH"
}

# Shows a command, then runs it.
show() {
    printf '\n$ %s\n' "$*" >&2
    "$@"
}
