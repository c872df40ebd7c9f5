#!/bin/sh
# Stands in for a coding agent in the guide's examples. It writes a function and its test for each task.
set -eu
prompt=$(cat)

answer() {
    printf '{%s, "usage": {"tokens": %s, "usd": %s}}' "$1" "$2" "$3" >"$SHIFTWORK_RESULT"
}

has() {
    case $prompt in *"$1"*) ;; *) return 1 ;; esac
}

build() {
    mkdir -p src tests
    echo "$1() { echo '$SHIFTWORK_JOB'; }" >"src/$1.sh"
    echo ". ./src/$1.sh && $1" >"tests/$1.sh"
    answer "\"status\": \"done\", \"summary\": \"$2\"" 310000 0.42
}

case "$SHIFTWORK_JOB $SHIFTWORK_ITEM" in
'self-review T-1') answer '"criteria": [{"text": "It gives up after three tries", "met": true, "where": "src/upload.sh:1"}], "findings": []' 40000 0.06 ;;
self-review*) answer '"criteria": [], "findings": []' 40000 0.06 ;;
'implement T-1') build upload 'Uploads are tried three times, with a growing pause.' ;;
'respond T-1') build upload 'The pause now stops growing at 30 seconds.' ;;
*T-2) build store 'Invoices are stored.' ;;
*T-3) build export_csv 'Invoices are exported as CSV.' ;;
*T-4) build button 'The page has an export button.' ;;
*T-5) build search 'Orders can be searched.' ;;
*T-6)
    if has 'holds a secret'; then
        rm -f src/mail.conf
    else
        printf 'token = ghp_%s%s\n' x7Kq2mZp9RtV4wLn8B c3Hd6Jf1Gs5Ya0UeTi >src/mail.conf
    fi
    build mail 'Receipts are sent by mail.'
    ;;
*T-8)
    if has 'seven years'; then
        build archive 'Orders are archived after seven years.'
    else
        answer '"status": "blocked", "summary": "Nothing changed.", "question": "After how long is an order old?", "needs_person": true' 90000 0.11
    fi
    ;;
*) build report 'It is done.' ;;
esac
