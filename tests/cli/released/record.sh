#!/usr/bin/env bash
# Records what a released binary leaves behind, for the tests beside this script.
# Usage: record.sh <released binary> <new folder>. It needs git and faketime.
set -euo pipefail

binary=$(realpath "$1")
mkdir "$2"
out=$(realpath "$2")
SCRATCH=$(realpath "$(mktemp -d)")
trap 'rm -rf "$SCRATCH"' EXIT
export SCRATCH HOME=$SCRATCH GIT_CONFIG_NOSYSTEM=1 TZ=UTC SHIFTWORK__DAEMON__KEEP_AWAKE=false
export SHIFTWORK__AGENT__COMMAND="[\"sh\", \"$SCRATCH/agent.sh\"]"

# All happens long ago, so that every lease and backoff has run out whenever a test reads the result.
LD_PRELOAD=$(faketime -f +0 printenv LD_PRELOAD)
export LD_PRELOAD FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1
set_clock() {
    FAKETIME=$(($(date -d "$1" +%s) - $(FAKETIME=+0 date +%s)))
    export FAKETIME
}

# The agent costs $0.25 a run, and does what its argument says.
agent() {
    cat >"$SCRATCH/agent.sh" <<'END'
cat >/dev/null
echo '{"usage":{"tokens":1000,"usd":0.25}}'
result() { printf '%s' "$1" >"$SHIFTWORK_RESULT"; }
write() { echo "$1 by the release" >>"$SHIFTWORK_ITEM-$1.txt"; }
commit() { write "$1" && git add "$SHIFTWORK_ITEM-$1.txt" && git commit -qm "Write the $1 part"; }
hang() { : >"$SCRATCH/hanging" && sleep 600; }
END
    echo "$1" >>"$SCRATCH/agent.sh"
}
finishes='write work; result "{\"status\":\"done\",\"summary\":\"Wrote the file.\"}"'
asks='write half; result "{\"status\":\"blocked\",\"summary\":\"Stopped.\",\"question\":\"Which colour?\"}"'

clone() {
    git clone --quiet "$site/remote.git" "$site/$1" 2>/dev/null
    git -C "$site/$1" config user.name "$1"
    git -C "$site/$1" config user.email "$1@example.invalid"
}

# A new remote whose shiftwork.toml is the second argument, with the clones `person` and `worker`.
new_site() {
    site=$SCRATCH/$1
    git init --quiet --bare --initial-branch=main "$site/remote.git"
    clone person
    push shiftwork.toml "$2"
    clone worker
}

push() {
    (
        cd "$site/person"
        [[ -z $(git ls-remote origin main) ]] || git pull --quiet --rebase origin main
        mkdir -p "$(dirname "$1")"
        printf '%b\n' "$2" >"$1"
        git add "$1"
        git commit --quiet -m "Write $1"
        git push --quiet origin HEAD:main
    )
}

task() { push "tasks/$1.md" "---\nstatus: ${2:-ready}\n---\n# Do $1\n\nWhat $1 asks for."; }
prd() { push "prds/$1.md" "---\nstatus: ready\n---\n# Export for $1\n\nAccountants export a month of invoices."; }
person() { SHIFTWORK__LEASE__OWNER=person "$binary" -C "$site/person" "$@"; }
worker() { SHIFTWORK__LEASE__OWNER=worker "$binary" -C "$site/worker" "$@"; }
pr() { git -C "$site/remote.git" show "refs/sdlc/tasks/$1:lease.json" | sed -n 's/.*"pr_number": *\([0-9]*\).*/\1/p'; }

# Files a task, and has the agent behave as the second argument says.
work_on() {
    task "$1"
    agent "$2"
    worker task-work "$1"
}

# Runs the worker, and kills it once its agent hangs and a checkpoint has been taken.
killed() {
    rm -f "$SCRATCH/hanging"
    SHIFTWORK__LEASE__OWNER=worker SHIFTWORK__LEASE__TTL=10s "$binary" -C "$site/worker" "$@" &
    until [[ -e $SCRATCH/hanging ]]; do kill -0 $! && sleep 0.1 || exit 1; done
    sleep 7
    kill -KILL $!
    wait $! || true
    sleep 1
}

# Leaves the item in a round that was cut short, with the merge of the base open and in conflict.
killed_in_a_merge() {
    work_on "$1" "$finishes"
    push "$1-work.txt" "work by a person"
    agent 'write half; hang'
    killed pr-respond "$(pr "$1")"
}

# Writes every ref of a repository as a stream, and checks that it gives the same commits back.
export_refs() {
    git -C "$1" fast-export --all >"$2"
    git init --quiet --bare "$1.copy"
    git -C "$1.copy" fast-import --quiet <"$2"
    diff <(git -C "$1" for-each-ref) <(git -C "$1.copy" for-each-ref)
    if grep -Fw -e "$SCRATCH" -e "$(uname -n)" "$2"; then
        echo "$2 names this machine" >&2
        exit 1
    fi
}

record_remote() {
    set_clock 2026-01-05T09:00:00Z
    new_site queue 'source = "files"'
    work_on folded "$finishes"
    person review merge "$(pr folded)"
    worker task-close-out folded
    set_clock 2026-01-15T09:00:00Z
    worker lease gc

    # A cycle takes whatever is due, so the items that need one come first.
    work_on withdrawn 'write half; exit 1'
    task withdrawn draft
    task draft draft
    task noted 'blocked\ndepends_on: draft'
    work_on question "$asks"
    agent 'result "{\"settled\":false}"'
    worker run --until-idle
    worker repair-intake files

    local questions='{"questions": [{"prd_anchor": null, "unclear": "Which month?", "options": ["This.", "Last."]}]}'
    local plan='{"requirements": [{"id": "R1", "text": "Export.", "prd_anchor": "a month of invoices"}],
        "questions": [], "tickets": [{"key": "writer", "type": "Task", "parent": null, "summary": "Build the writer",
        "context": "It is wanted.", "approach": "Write it.", "out_of_scope": "Imports.", "steps": [], "question": null,
        "acceptance_criteria": ["Given invoices, when I export, then I get a file."], "repo": null, "blocked_by": [],
        "requirements": ["R1"], "labels": [], "links": []}]}'
    prd prd-questioned
    agent "result '$questions'"
    worker intake files intake_mode=prd
    prd prd-ticketed
    agent "if [ \$SHIFTWORK_JOB = plan ]; then result '$plan'; else result '{\"gaps\": []}'; fi"
    worker intake files intake_mode=prd
    prd prd-planned
    agent "if [ \$SHIFTWORK_JOB = plan ]; then result '$plan'; else hang; fi"
    killed intake files intake_mode=prd

    for id in archived merged in-review feedback check-failed responding restarted; do work_on $id "$finishes"; done
    person review merge "$(pr archived)" --squash
    worker task-close-out archived
    person review merge "$(pr merged)"
    person review comment "$(pr feedback)" "Why this way?"
    agent 'result "{\"status\":\"done\",\"summary\":\"It is simpler.\"}"'
    worker pr-respond "$(pr feedback)"
    person review comment "$(pr feedback)" --file feedback-work.txt --line 1 "Say more."
    person review check "$(pr check-failed)" lint failed --log "line 3: too long"
    person review request-changes "$(pr responding)" "Add a test."
    agent 'write half; hang'
    killed pr-respond "$(pr responding)"
    person retry restarted --fresh
    killed_in_a_merge merging

    task working
    agent 'commit first; write half; hang'
    killed task-work working
    work_on failed 'write half; exit 1'
    work_on answered "$asks"
    person answer answered "Blue."
    work_on taken "$asks"
    person take taken
    task ready
    task dependant 'ready\ndepends_on: in-review'
    person pause "The release is being replaced."
    export_refs "$site/remote.git" "$out/remote.fast-export"
}

# The stream has the remote's refs under refs/remote/, the clone's under refs/clone/, and the other files in refs/files.
record_clone() {
    set_clock 2026-01-15T09:00:00Z
    new_site local 'hooks.setup = "echo built >built.out"\nlease.checkpoints = "local"\nworktree.copy = ["private.env"]'
    push kept.txt "A line."
    push doomed.txt "A line."
    echo "SETTING=only-on-this-machine" >"$site/worker/private.env"

    task killed
    agent 'commit first; echo "An edit." >>kept.txt; rm doomed.txt; write staged; git add killed-staged.txt
        write untracked; hang'
    killed task-work killed
    echo "late by the release" >"$site/worker/.sdlc/worktrees/killed/killed-late.txt"
    work_on question "commit first; $asks"
    killed_in_a_merge merging
    work_on in-review "$finishes"
    work_on taken "$asks"
    worker take taken
    (
        cd "$site/worker/.sdlc/worktrees/taken"
        echo "committed by a person" >taken-committed.txt
        git add taken-committed.txt
        git commit --quiet -m "Go on by hand"
        echo "untracked by a person" >taken-untracked.txt
    )
    work_on removed "commit first; $asks"
    rm -r "$site/worker/.sdlc/worktrees/removed"

    local files=$SCRATCH/files all=$SCRATCH/all.git tree id
    mkdir -p "$files"/{checkout,git,index,status}
    cp -r "$site/worker"/{.sdlc,private.env} "$files/checkout"
    cp -r "$site/worker/.git"/{shiftwork,worktrees} "$files/git"
    for tree in "$site"/worker/.sdlc/worktrees/*/; do
        id=$(basename "$tree")
        git -C "$tree" ls-files --stage >"$files/index/$id"
        git -C "$tree" status --porcelain=v2 --branch >"$files/status/$id"
    done
    # Git cannot store a `.git`. The index is kept as text, and AUTO_MERGE names a tree that no ref holds.
    rm -rf "$files"/checkout/.sdlc/worktrees/*/.git "$files"/git/worktrees/*/{index,logs,AUTO_MERGE}
    find "$files" -type f -exec sed -i "s|$site|@WORLD@|g; s|$SCRATCH|@WORLD@|g" {} +

    git init --quiet --bare "$all"
    git -C "$all" fetch --quiet "$site/remote.git" 'refs/*:refs/remote/*'
    git -C "$all" fetch --quiet "$site/worker" 'refs/*:refs/clone/*'
    git -C "$files" --git-dir="$all" --work-tree=. add --all --force
    git -C "$all" update-ref refs/files "$(git -C "$all" -c user.name=worker -c user.email=worker@example.invalid \
        commit-tree -m "The clone's files" "$(git -C "$all" write-tree)")"
    export_refs "$all" "$out/clone.fast-export"
    git -C "$site/remote.git" show refs/sdlc/tasks/killed:lease.json |
        sed -n 's/.*"clone": *"\([0-9a-f]*\)".*/\1/p' >"$out/clone.id"
}

record_remote
record_clone
