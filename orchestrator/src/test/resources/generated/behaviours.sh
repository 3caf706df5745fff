#!/usr/bin/env bash
# What the tests of a generated CTest or command project do: behaviours.sh BEHAVIOUR TEST UNIT
case $1 in
  FAIL) exit 1 ;;
  SKIP) exit 77 ;;
  CRASH) kill -SEGV $$ ;;
  FLAKY) [ -e "$MARKS/$2" ] || { touch "$MARKS/$2"; exit 1; } ;;
  SETS_STATE) touch "$MARKS/state$3" ;;
  NEEDS_STATE) [ -e "$MARKS/state$3" ] ;;
  FAILS_ON_STATE) [ ! -e "$MARKS/state$3" ] ;;
  LEAVES_FILE) touch left ;;
  NEEDS_LEFT_FILE) [ -e left ] ;;
  NEEDS_BUILT_FILE) [ -e out/built ] ;;
esac
