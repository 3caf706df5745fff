# shellcheck shell=bash disable=SC2154
# Prints "alive", or what is known of why the agent is not.
[ -d "$job" ] || { echo "its folder $job is gone"; exit 0; }
pid=$(readlink "$job/claim") || { echo "the agent never started"; exit 0; }

# The id may be another process's by now, so its arguments must name this job.
is_agent() {
  local words
  if [ -d /proc/self ]; then
    words=$(tr '\0' ' ' 2>/dev/null < "/proc/$pid/cmdline")
  else
    words=$(ps -ww -p "$pid" -o args=)
  fi
  [[ $words == *"/$job_name "* ]]
}

# A process has no arguments for an instant while it starts another program.
if is_agent || { sleep 0.2; is_agent; }; then
  echo alive
else
  echo "the agent is gone without finishing: it was killed, the server restarted, or its disk is full"
  tail -n 5 "$job/agent.log"
fi
exit 0
