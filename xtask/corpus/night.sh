#!/bin/sh
# The agent of the scripted night. For the item C2-3 it adds a tested function that calls the one of C2-2.
set -eu
cat >/dev/null
chain=${SHIFTWORK_ITEM%-*}
step=${SHIFTWORK_ITEM#*-}
name="${chain}_$step"
if [ "$step" = 1 ]; then
    before="from inflection import pluralize as before"
else
    before="from inflection.${chain}_$((step - 1)) import shout as before"
fi
printf '%s\n\n\ndef shout(word: str) -> str:\n    return before(word) + "!"\n' "$before" >"inflection/$name.py"
printf 'from inflection.%s import shout\n\n\ndef test_shout():\n    assert shout("ox") == "oxen" + "!" * %s\n' \
    "$name" "$step" >"test_$name.py"
echo "Added $name."
