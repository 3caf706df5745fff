# shellcheck shell=bash disable=SC2154
# Asks the agent to stop. One that a signal has stopped could not look, so it is let go on, and killed if it does not end.
receive "$job/cancel" 0 < /dev/null || exit
if is_agent "$job" && is_stopped "$job"; then
  kill -CONT "$(readlink "$job/claim")"
  for ((tenths = 0; tenths < 20; tenths++)); do
    is_agent "$job" || break
    sleep 0.1
  done
  is_agent "$job" && is_stopped "$job" && kill -KILL "$(readlink "$job/claim")"
fi
exit 0
