# shellcheck shell=bash disable=SC2154
# Sends what is new in some of the job's files. Given: files, and offsets, which says how much the controller has of each.
# Each piece follows a line with its index and size.
cd "$job" 2>/dev/null || exit 0
for ((index = 0; index < ${#files[@]}; index++)); do
  [ -f "${files[index]}" ] || continue
  size=$(($(wc -c < "${files[index]}") - offsets[index]))
  ((size > 0)) || continue
  echo "$index $size"
  { tail -c "+$((offsets[index] + 1))" "${files[index]}"; cat /dev/zero; } 2>/dev/null | head -c "$size"
done
exit 0
