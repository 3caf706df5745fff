# shellcheck shell=bash disable=SC2154
# Starts the job, or says what it needs first. Given: checkout, agent, agent_size, job_json, sent_commit.
cd "$HOME" || exit
case $checkout in /*) ;; *) checkout=$HOME/$checkout ;; esac
[ -L "$job/claim" ] && { echo started; exit 0; }
find_java || exit 0

jar=$base/agent/$agent
ready=yes
[ -f "$jar" ] && [ "$(($(wc -c < "$jar")))" = "$agent_size" ] || { echo need-agent; ready=; }

in_checkout() { git --git-dir="$checkout/.git" "$@" 2>/dev/null; }
if [ -n "$sent_commit" ] && [ ! -f "$job/source.pack" ] &&
  ! in_checkout rev-list --quiet --objects "$sent_commit" --not --all; then
  echo need-commit
  ready=
  # A shallow repository lacks what its commits imply.
  [ -f "$checkout/.git/shallow" ] || in_checkout for-each-ref --format='have %(objectname)'
fi
[ -n "$ready" ] || exit 0

(
  umask 077
  mkdir -p "$job" && printf '%s\n' "$job_json" > "$job/job.$$" && mv "$job/job.$$" "$job/job.json" &&
    : >> "$job/journal.jsonl" && : >> "$job/agent.log"
) || exit

# Without a UTF-8 locale Java 17 mangles file names and arguments. The agent gives its commands the login's back.
export GPUFLEET_LOGIN_LC_ALL=${LC_ALL-}
utf8=$(locale -a 2>/dev/null | grep -iE '^(C|en_US)\.utf-?8$')
utf8=${utf8%%$'\n'*}
unset GPUFLEET_CONTROLLER_JAVA

detach='nohup'
command -v setsid >/dev/null && detach='setsid'
# Job control gives it a process group of its own, and keeps SIGINT from being ignored by every test.
set -m
# The link is the claim: only one process can make it, even over NFS, and it holds that process's id.
# shellcheck disable=SC2016
LC_ALL=${utf8:-C.UTF-8} "$detach" sh -c 'ln -s "$$" "$0/claim" && exec "$@"' "$job" \
  "$java" -Xlog:disable -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xms8m -Xmx512m \
  -Dfile.encoding=UTF-8 -jar "$jar" "$job" "$checkout" < /dev/null >> "$job/agent.log" 2>&1 &
disown

for ((tries = 0; tries < 2000; tries++)); do
  [ -L "$job/claim" ] && { echo started; exit 0; }
  sleep 0.005
done
echo "the agent did not start: $(tail -n 5 "$job/agent.log")" >&2
exit 1
