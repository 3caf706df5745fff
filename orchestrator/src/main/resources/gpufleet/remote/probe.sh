# shellcheck shell=bash disable=SC2154
# Prints the agent's heartbeat after "alive", after "stopped" if a signal has stopped it, or after "elsewhere" if it is on
# another host. Otherwise it prints what is known of why the agent is not alive.
[ -d "$job" ] || { echo "its folder $job is gone"; exit 0; }
[ -L "$job/claim" ] || { echo "the agent never started"; exit 0; }

# A process has no arguments for an instant while it starts another program.
if is_agent "$job" || { sleep 0.2; is_agent "$job"; }; then
  echo "$(is_stopped "$job" && echo stopped || echo alive) $(cat "$job/pulse" 2>/dev/null)"
elif is_elsewhere "$job"; then
  echo "elsewhere $(cat "$job/pulse" 2>/dev/null)"
elif [ "$(df -Pk "$job" | awk 'NR == 2 { print ($2 > 0 && $4 < 1024) }')" = 1 ]; then
  echo "the agent is gone, and the disk that holds $base is full; free some space, as 'gpufleet clean' does"
else
  echo "the agent is gone without finishing: it was killed, the server restarted, or its disk was full"
  tail -n 5 "$job/agent.log"
fi
exit 0
