#!/bin/sh
# The agent of every case. It applies the item's patch, and changes nothing when it is run again.
set -eu
cat >/dev/null
patch="$(dirname "$0")/$SHIFTWORK_ITEM.patch"
if git apply --reverse --check "$patch" 2>/dev/null; then
    echo "The task needs the change as it is."
else
    git apply --whitespace=nowarn "$patch"
    echo "Made the change."
fi
