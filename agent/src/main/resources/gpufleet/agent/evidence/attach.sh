# shellcheck shell=bash
# Defines attach PID PROGRAM, which prints the stacks of a process, each line after its id.
# Symbols must not be fetched from the network.
unset DEBUGINFOD_URLS
stacks() {
  local text why='neither eu-stack nor gdb is installed'
  if [[ $2 == */java ]]; then
    [ -x "${2%/*}/jstack" ] && text=$("${2%/*}/jstack" "$1" 2>&1) && printf '%s\n' "$text"
    return
  fi
  if command -v eu-stack > /dev/null; then
    text=$(eu-stack -m -s -n 60 -p "$1" 2>&1)
    [[ $text == *$'\n#0'* ]] && { printf '%s\n' "$text"; return; }
    why=${text##*$'\n'}
    [[ $text == *'not permitted'* ]] && why='the system does not permit tracing it (see kernel.yama.ptrace_scope)'
  fi
  if command -v gdb > /dev/null; then
    text=$(gdb -q -nx -batch -iex 'set auto-load off' -ex 'set filename-display absolute' -ex 'set width 0' \
      -ex 'thread apply all -ascending bt 60' -p "$1" 2>&1)
    [[ $text == *$'\n#0'* ]] && { printf '%s\n' "$text"; return; }
    why=${text##*$'\n'}
    [[ $text == *'not permitted'* ]] && why='the system does not permit tracing it (see kernel.yama.ptrace_scope)'
  fi
  echo "could not attach: $why"
  grep -s '^State:' "/proc/$1/status"
}
attach() { stacks "$@" | while IFS= read -r line; do printf '%s %s\n' "$1" "${line:0:400}"; done; }
