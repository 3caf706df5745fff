# shellcheck shell=bash disable=SC2154
# Streams the journal from byte $from until our input ends, which it does when the controller goes.

# GNU's tail polls its standard input. That sends quick tests' lines in bunches, and sees what another NFS client wrote.
pause=()
[[ $OSTYPE == linux-gnu* ]] && pause=(-s 0.025)
tail "${pause[@]}" -c "+$from" -f 2>/dev/null < "$job/journal.jsonl" &
trap 'kill $! 2>/dev/null' EXIT
# Our input holds the orders for a member of a pool. The agent waits for some only if their folder is there.
[ -z "$orders" ] || mkdir -p "$job/${orders%/*}"
while IFS= read -r order; do printf '%s\n' "$order" >> "$job/$orders"; done
