[ -f env.bash ] || return 1
export BABYLON_JDK=$PWD/../build/jdk
