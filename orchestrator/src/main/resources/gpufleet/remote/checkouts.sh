# shellcheck shell=bash disable=SC2154
# Defines extra_checkouts, which prints the name of each that lies beside REMOTE_PATH, and find_extra NAME, which sets root and git_dir.
common=$(cd "$checkout" 2>/dev/null && [ -e .git ] && cd "$(git rev-parse --git-common-dir 2>/dev/null || echo .git)" && pwd)
own=$(cd "$checkout" 2>/dev/null && [ -e .git ] && cd "$(git rev-parse --git-dir 2>/dev/null || echo .git)" && pwd)

extra_checkouts() {
  local locks
  [ -n "$own" ] || return 0
  for locks in "$own"/gpufleet/checkouts/gpufleet-*; do
    [ -f "$common/worktrees/${locks##*/}/gitdir" ] && echo "${locks##*/}"
  done
  return 0
}

find_extra() {
  git_dir=$common/worktrees/$1
  IFS= read -r root < "$git_dir/gitdir" && root=${root%/.git} && [[ $root == *".$1" && -f $root/.git ]]
}
