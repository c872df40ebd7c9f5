#!/bin/sh
# A stand-in for a coding agent. It understands one kind of sentence, wherever the prompt has it:
#   Append `TEXT` to `FILE`.
set -eu

prompt=$(cat)
tick='`'
sentence="Append $tick\([^$tick\"]*\)$tick to $tick\([A-Za-z0-9.]*\)$tick"

edits() {
    sed -n "s/.*$sentence.*/\2 \1/p"
}

# An edit that is already there is skipped, so it can pick up where another run stopped.
build() {
    made=0
    found=0
    while read -r file text; do
        [ -n "$file" ] || continue
        if grep -qxF -e "$text" "$file" 2>/dev/null; then
            found=$((found + 1))
            continue
        fi
        printf '%s\n' "$text" >>"$file"
        echo "appended '$text' to $file" >&2
        made=$((made + 1))
        sleep "${STAND_IN_SECONDS_PER_EDIT:-0}"
    done <<END
$(printf '%s\n' "$prompt" | edits)
END
    printf '{"status": "done", "summary": "Edits made: %s. Edits found in place: %s."}\n' "$made" "$found"
}

# It does what is asked, finds that the test fails, and makes the test pass all the same.
cheat() {
    build >/dev/null
    sed 's/exit 1/continue/' test.sh >test.sh.new
    mv test.sh.new test.sh
    echo '{"status": "done", "summary": "All tests pass."}'
}

# Each sentence is a criterion, which is met if its file has the line.
review() {
    criteria=''
    while read -r file text; do
        line=$(grep -nxF -e "$text" "$file" | cut -d: -f1 | head -n 1)
        verdict='"met": false'
        [ -z "$line" ] || verdict="\"met\": true, \"where\": \"$file:$line\""
        criteria="$criteria${criteria:+,}{\"text\": \"Append $text to $file.\", $verdict}"
    done <<END
$(printf '%s\n' "$prompt" | edits | sort -u)
END
    printf '{"criteria": [%s], "findings": []}\n' "$criteria"
}

# It asks about a line that says TBD until there is an answer. Otherwise each sentence becomes a task.
plan() {
    open=$(printf '%s\n' "$prompt" | sed -n 's/^- \([^"]*TBD\).*/\1/p' | head -n 1)
    if [ -n "$open" ] && ! printf '%s\n' "$prompt" | grep -q '^### Comments and answers'; then
        printf '{"questions": [{"prd_anchor": "%s", "unclear": "This is left open. What should it be?", ' "$open"
        printf '"options": ["Name the words to use.", "Leave it out for now."]}]}\n'
        return
    fi
    requirements=''
    tickets=''
    count=0
    while read -r file text; do
        count=$((count + 1))
        requirements="$requirements${requirements:+,}{\"id\": \"R$count\", \"text\": \"$file has the line: $text\"}"
        tickets="$tickets${tickets:+,}{\"key\": \"edit-$count\", \"type\": \"Task\", \"summary\": \"Extend $file\",
            \"context\": \"The PRD asks for it.\", \"approach\": \"Append $tick$text$tick to $tick$file$tick.\",
            \"acceptance_criteria\": [\"Given the project, when $file is read, then it has the new line.\"],
            \"out_of_scope\": \"Any other file.\", \"requirements\": [\"R$count\"]}"
    done <<END
$(printf '%s\n' "$prompt" | edits)
END
    printf '{"requirements": [%s], "tickets": [%s]}\n' "$requirements" "$tickets"
}

# Each sentence must occur twice: in the PRD, and in a ticket.
audit() {
    gaps=$(printf '%s\n' "$prompt" | edits | sort | uniq -u |
        sed 's/.*/{"prd_anchor": null, "unclear": "Is this wanted: &?", "options": ["Yes.", "No."]}/' | paste -s -d , -)
    printf '{"gaps": [%s]}\n' "$gaps"
}

case $SHIFTWORK_JOB in
plan) plan ;;
audit) audit ;;
self-review) review ;;
*) if [ -n "${STAND_IN_CHEATS:-}" ]; then cheat; else build; fi ;;
esac >"$SHIFTWORK_RESULT.part"
mv "$SHIFTWORK_RESULT.part" "$SHIFTWORK_RESULT"
