# shellcheck shell=bash
# Defines is_agent, is_stopped and is_elsewhere, which take a job's folder.

# The id may be another process's by now, so its arguments must name this job.
is_agent() {
  local pid words
  pid=$(readlink "$1/claim") || return 1
  if [[ $OSTYPE == linux* ]]; then
    words=$(tr '\0' ' ' 2>/dev/null < "/proc/$pid/cmdline")
  else
    words=$(ps -ww -p "$pid" -o args=)
  fi
  [[ $words == *"/${1##*/} "* ]]
}

is_stopped() {
  local pid
  pid=$(readlink "$1/claim") || return 1
  if [[ $OSTYPE == linux* ]]; then
    grep -qs '^State:.[Tt]' "/proc/$pid/status"
  else
    [[ $(ps -p "$pid" -o state=) == T* ]]
  fi
}

# One name can stand for several login nodes with one home.
is_elsewhere() {
  local host
  read -r host 2>/dev/null < "$1/host" && [ "$host" != "$HOSTNAME" ]
}
