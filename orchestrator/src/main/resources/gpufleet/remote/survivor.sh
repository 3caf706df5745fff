# shellcheck shell=bash disable=SC2154
# Says whether the process $pid that doctor.sh left on $host is alive, and ends it.
[ "$host" = "$HOSTNAME" ] || { echo elsewhere; exit 0; }
words=$(tr '\0' ' ' 2>/dev/null < "/proc/$pid/cmdline" || ps -p "$pid" -o args=)
[[ $words == 'sleep 93'* ]] && kill "$pid" && echo alive
exit 0
