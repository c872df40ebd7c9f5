# shellcheck shell=sh
# Comes before each script in the packages' files.
set -eu

# edit FILE PERL runs PERL on the whole text of FILE, and fails if that changes nothing.
edit() {
    before=$(cksum <"$1")
    perl -0pi -e "$2" "$1"
    if [ "$before" = "$(cksum <"$1")" ]; then
        echo "$2 changes nothing in $1" >&2
        exit 1
    fi
}
