#!/bin/sh
# An agent that speaks ACP. It notes each line that it hears. A scenario replaces the `on_` functions.

send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { send "\"id\":$id,\"result\":$1"; }
fail() { send "\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"ses_1\",\"update\":$1}"; }
say() { update "{\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}}"; }
cost() { update "{\"sessionUpdate\":\"usage_update\",\"used\":9,\"size\":99,\"cost\":{\"amount\":$1,\"currency\":\"USD\"}}"; }
end_turn() { reply '{"stopReason":"end_turn"}'; }
result() { printf '%s' "$1" >"$SHIFTWORK_RESULT"; }
signal() { : >"$WORLD/signals/$1"; }
await() { until [ -e "$WORLD/signals/$1" ]; do sleep 0.05; done; }

hear() {
    IFS= read -r line || exit 0
    printf '%s\n' "$line" >>"$WORLD/heard"
}

# Asks to use a tool of a kind on a path, and succeeds if it may.
may() {
    options='[{"optionId":"ever","kind":"allow_always"},{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]'
    call="{\"toolCallId\":\"$1\",\"title\":\"$1\",\"kind\":\"$1\",\"locations\":[{\"path\":\"$2\"}]}"
    send "\"id\":\"may\",\"method\":\"session/request_permission\",\"params\":{\"toolCall\":$call,\"options\":$options}"
    hear
    case $line in *'"optionId":"yes"'*) ;; *) return 1 ;; esac
}

on_initialize() { reply '{"protocolVersion":1,"agentCapabilities":{"loadSession":true},"authMethods":[{"id":"web","name":"Run fake login"}]}'; }
on_new() { reply '{"sessionId":"ses_1"}'; }
on_load() { say 'An earlier turn.\n' && reply '{}'; }
on_prompt() { echo "$SHIFTWORK_JOB" >>work.txt && end_turn; }

# shellcheck source=/dev/null
. "$WORLD/behaviour.sh"

while hear; do
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in
    *'"method":"initialize"'*) on_initialize ;;
    *'"method":"session/new"'*) on_new ;;
    *'"method":"session/load"'*) on_load ;;
    *'"method":"session/prompt"'*) on_prompt ;;
    *) reply '{}' ;;
    esac
done
