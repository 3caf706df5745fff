# shellcheck shell=bash disable=SC2154
# Streams the journal from byte $from until our input ends, which it does when the controller goes.

# GNU's tail polls its standard input. That sends quick tests' lines in bunches, and sees what another NFS client wrote.
pause=()
[[ $OSTYPE == linux-gnu* ]] && pause=(-s 0.025)
tail "${pause[@]}" -c "+$from" -f 2>/dev/null < "$job/journal.jsonl" &
trap 'kill $! 2>/dev/null' EXIT
read -r _
