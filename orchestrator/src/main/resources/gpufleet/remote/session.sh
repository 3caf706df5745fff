# shellcheck shell=bash disable=SC2154
# Tells the agent that the controller is still there, for as long as lines come in. The lease ends when they stop.
# On the controller's own machine, the terminal's signals are meant for the session.
trap '' INT QUIT TSTP
count=0
while echo "alive $((count++))" > "$job/session" && read -r -t 30 _; do :; done
echo over > "$job/session"
