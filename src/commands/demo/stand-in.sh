#!/bin/sh
# A stand-in for a coding agent. It reads the prompt and carries out every sentence of the form
#   Append `TEXT` to `FILE`.
# An edit that is already there is skipped, so it can pick up where another run stopped.
set -eu

tick='`'
edits=$(sed -n "s/.*Append $tick\([^$tick]*\)$tick to $tick\([A-Za-z0-9.]*\)$tick.*/\2 \1/p")
made=0
found=0
while read -r file text; do
    [ -n "$file" ] || continue
    if grep -qxF -e "$text" "$file" 2>/dev/null; then
        found=$((found + 1))
        continue
    fi
    printf '%s\n' "$text" >>"$file"
    echo "appended '$text' to $file"
    made=$((made + 1))
    sleep "${STAND_IN_SECONDS_PER_EDIT:-0}"
done <<END
$edits
END

printf '{"status": "done", "summary": "Edits made: %s. Edits found in place: %s."}\n' "$made" "$found" >"$SHIFTWORK_RESULT"
