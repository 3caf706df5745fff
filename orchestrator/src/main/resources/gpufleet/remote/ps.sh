# shellcheck shell=bash disable=SC2154
# Describes each job of this account that is running or waiting, in lines that start with a word. Given: lease_dir.
shopt -s nullglob
echo "now $(date +%s)"
for folder in "$base"/jobs/*; do
  queue=
  if [ -e "$folder/hold" ]; then
    queue=$(within 30 after_setup "unset \"\${!SQUEUE_@}\"; squeue --noheader --all --format=%T \"--user=$(id -u)\" $(printf %q "--name=gpufleet-${folder##*/}") 2>/dev/null")
  fi
  if is_elsewhere "$folder"; then
    [ -n "$queue" ] || { [ -n "$(find "$folder/pulse" -mmin -2 2>/dev/null)" ] && ! tail -n 1 "$folder/journal.jsonl" | grep -q '^{"Ended"'; } || continue
  else
    [ -n "$queue" ] || is_agent "$folder" || continue
  fi
  echo "job ${folder##*/}"
  is_elsewhere "$folder" && echo "elsewhere "
  sed 's/^/summary /' "$folder/summary.json" 2>/dev/null
  for state in $queue; do echo "slurm $state"; done
  grep -aE '^\{"(Started|CheckedOut|Entered)"' "$folder/journal.jsonl" | sed 's/^/event /'
  # A lease is a lock on a file, and Linux lists those with their owners. A byte from 240 on is a place in the queue.
  is_agent "$folder" && for inode in $(awk -v pid="$(readlink "$folder/claim")" \
    '$2 == "POSIX" && $4 == "WRITE" && $5 == pid && $7 < 240 { sub(/.*:/, "", $6); if (!seen[$6]++) print $6 }' /proc/locks 2>/dev/null); do
    find "$lease_dir/" -maxdepth 1 -name 'gpufleet-*.lease' ! -name 'gpufleet-jobs-*' -inum "$inode" | sed 's|.*/gpufleet-\(.*\)\.lease|gpu \1|'
  done
done
exit 0
