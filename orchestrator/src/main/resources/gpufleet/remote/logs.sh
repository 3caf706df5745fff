# shellcheck shell=bash disable=SC2154
# Sends the logs in $numbers, each after a line with its number and size.
for number in $numbers; do
  log=$job/logs/$number.log
  if [ -f "$log" ]; then
    size=$(($(wc -c < "$log")))
    echo "$number $size"
    head -c "$size" "$log"
  fi
done
