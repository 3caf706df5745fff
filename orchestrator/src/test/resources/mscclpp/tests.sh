#!/usr/bin/env bash
# Stands in for a program built on MSCCL++'s test/framework.cc, from its output. $TESTS holds NAME=ACTION words.
filter=
for word; do [[ $word == --filter=* ]] && filter=${word#*=}; done
chosen=() left=0 failed=0 results=
for test in $TESTS; do
  name=${test%=*} take=1
  if [[ $filter == -* ]]; then
    IFS=, read -ra parts <<< "${filter#-}"
    for part in "${parts[@]}"; do [[ $name == *"$part"* ]] && take=; done
  elif [[ $name != *"$filter"* ]]; then
    take=
  fi
  if [ -n "$take" ]; then chosen+=("$test"); else left=$((left + 1)); fi
done
echo "[==========] Running ${#chosen[@]} tests$( ((left)) && echo " ($left skipped by filter)")."
for test in "${chosen[@]}"; do
  name=${test%=*}
  echo "[ RUN      ] $name"
  echo "$name" >> "$MARKS/ran"
  case ${test#*=} in
    crash) kill -SEGV $$ ;;
    fail) echo "ring.cc:7: Expected equality" >&2; printf '[  FAILED  ] %s\n            Reason: ring.cc:7: Expected equality\n' "$name"; failed=1 ;;
    other-rank) echo "ring.cc:9: wrong on rank 1" >&2; echo "[  FAILED  ] $name"; failed=1 ;;
    pass) echo "[       OK ] $name" ;;
    *) echo "[       OK ] $name"; results+="[   PERF   ] $name"$'\n'"[   PERF   ]           1 MB: ${test#*=} GB/s"$'\n' ;;
  esac
done
echo "[==========] ${#chosen[@]} tests ran."
printf '%s' "${results:+$'\n[   PERF   ] Performance results:\n'}$results"
exit $failed
