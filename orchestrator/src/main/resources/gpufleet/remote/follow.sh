# shellcheck shell=bash disable=SC2154
# Streams the journal from byte $from until our input ends, which it does when the controller goes.
tail -c "+$from" -f "$job/journal.jsonl" 2>/dev/null &
trap 'kill $! 2>/dev/null' EXIT
read -r _
