# shellcheck shell=bash disable=SC2154
# Sends what is new in the parts' journals. The array offsets says how much the controller has of each that it wants:
# the build's first, then the shards'. Each piece follows a line that starts with a byte that no journal holds.
cd "$job" 2>/dev/null || exit 0

# One wc looks at them all, to spare the login node.
wc -c -- build/journal.jsonl shard-*/journal.jsonl 2>/dev/null | while read -r size file; do
  if [[ $file =~ ^shard-([0-9]+)/ ]]; then index=$((BASH_REMATCH[1] + 1)); elif [[ $file == build/* ]]; then index=0; else continue; fi
  if [ -n "${offsets[index]}" ] && ((size > offsets[index])); then
    printf '\1%s\n' "$index"
    tail -c "+$((offsets[index] + 1))" "$file"
  fi
done
exit 0
