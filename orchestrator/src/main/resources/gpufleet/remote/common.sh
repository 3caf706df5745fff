# shellcheck shell=bash disable=SC2034,SC2154
# Runs before each of our scripts on a server, which may have bash 3.2 and no GNU tools. Given: job_name.
base=$HOME/.gpufleet
job=$base/jobs/$job_name

# Under a git hook these would turn our git commands on the user's own repository.
unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_OBJECT_DIRECTORY

# receive FILE SIZE: standard input becomes FILE, whole or not at all. A broken link looks like the end of input.
receive() (
  umask 077
  draft=$1.$job_name.$$
  mkdir -p "${1%/*}" && cat > "$draft" && [ "$(($(wc -c < "$draft")))" = "$2" ] && mv "$draft" "$1" && exit
  rm -f "$draft"
  echo "cannot write $1" >&2
  exit 1
)
