# shellcheck shell=bash disable=SC2154
# Sends what is new in the Slurm tasks' journals. The array offsets says how much the controller has of each that it wants:
# the build's first, then the shards'. Each piece follows a line with its index and size.
cd "$job" 2>/dev/null || exit 0

# One wc looks at them all, to spare the login node.
wc -c -- build/journal.jsonl shard-*/journal.jsonl 2>/dev/null | while read -r size file; do
  if [[ $file =~ ^shard-([0-9]+)/ ]]; then index=$((BASH_REMATCH[1] + 1)); elif [[ $file == build/* ]]; then index=0; else continue; fi
  if [ -n "${offsets[index]}" ] && ((size > offsets[index])); then
    size=$((size - offsets[index] > 999999999 ? 999999999 : size - offsets[index]))
    echo "$index $size"
    # NFS may give fewer bytes than it counted. The controller stops at the first NUL.
    { tail -c "+$((offsets[index] + 1))" "$file"; cat /dev/zero; } 2>/dev/null | head -c "$size"
  fi
done
exit 0
