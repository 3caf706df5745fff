# shellcheck shell=bash disable=SC2154
# Leaves the script that the agent on the login node submits. Given: batch.
(
  umask 077
  printf '#!/usr/bin/env bash\nagent=%q agent_locale=%q\n%s\n' "$agent" "${utf8:-C.UTF-8}" "$batch" > "$job/batch.$$" &&
    mv "$job/batch.$$" "$job/batch.sh"
) || exit
