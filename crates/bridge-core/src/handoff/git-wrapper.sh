#!/bin/sh
# Turns away `commit` and `push` in the run's repository. Others, such as those that a test makes, are not its business.
git='' common=''

is_refused() (
    while [ $# -gt 1 ]; do
        case $1 in
        -C) cd "$2" 2>/dev/null && shift ;;
        -c | --git-dir | --work-tree | --namespace | --config-env) shift ;;
        -*) ;;
        *) break ;;
        esac
        shift
    done
    [ "$1" = commit ] || [ "$1" = push ] || return 1
    [ "$("$git" rev-parse --path-format=absolute --git-common-dir 2>/dev/null)" = "$common" ] || return 1
    "$git" codex-peek-refused "$@" >/dev/null 2>&1
    echo "codex-peek refused git $1: leave your work uncommitted." >&2
)

if is_refused "$@"; then
    exit 1
fi
exec "$git" "$@"
