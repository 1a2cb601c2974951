# Runs bash cells. The protocol is described in runtime/internal/cell.
# shellcheck shell=bash

# Cells may want descriptors 3 and 4 for themselves.
exec {__hutch_requests}<&3 {__hutch_replies}>&4 3<&- 4>&-
__hutch_driver=${BASH_SOURCE[0]} __hutch_running='' __hutch_options='' __hutch_failure=''
BASH_ARGV0=bash
shopt -s expand_aliases

# Reads a request, and takes on its streams, folder and variables.
__hutch_begin() {
  local field value workdir=''
  __hutch_args=() __hutch_undo=() __hutch_status=0
  while IFS='' TMOUT=0 builtin read -r -d '' -u "$__hutch_requests" field || builtin exit 0; [[ $field ]]; do
    value=${field#*=}
    case $field in
      id=*) __hutch_id=$value ;;
      code=*) __hutch_code=$value ;;
      stdin=*) exec <"$value" ;;
      stdout=*) exec >"$value" ;;
      stderr=*) exec 2>"$value" ;;
      workdir=*) workdir=$value ;;
      arg=*) __hutch_args+=("$value") ;;
      env=*) __hutch_export "${value%%=*}" "${value#*=}" ;;
    esac
  done
  if [[ $workdir ]]; then
    __hutch_undo+=("builtin cd -- ${PWD@Q}")
    builtin cd -- "$workdir" || __hutch_code=/dev/null __hutch_status=1
  fi
  __hutch_running=yes
  builtin printf '{"started":%s}\n' "$__hutch_id" >&"$__hutch_replies"
}

__hutch_export() {
  [[ $1 =~ ^[[:alpha:]_][[:alnum:]_]*$ ]] || return 0
  if [[ -v $1 ]]; then __hutch_undo+=("$1=${!1@Q}"); else __hutch_undo+=("builtin unset $1"); fi
  builtin export "$1=$2"
}

# The options that would stop or trace this file are off between cells.
__hutch_end() {
  __hutch_status=$((__hutch_status ? __hutch_status : $?)) __hutch_running=''
  __hutch_options+=${-//[^ex]/}
  builtin set +ex
  local undo
  for undo in "${__hutch_undo[@]}"; do builtin eval "$undo"; done
}

# Ends the cell with a status. A trap can return from one function only, so this sets a DEBUG trap, which under extdebug
# returns from each function and sourced file in turn until the driver is reached.
__hutch_abort() {
  [[ $__hutch_running && $BASHPID == "$$" ]] || return 0
  __hutch_status=$1 __hutch_running='' __hutch_options+=${-//[^ex]/}
  builtin set +ex
  builtin shopt -s extdebug
  builtin trap '[[ ${BASH_SOURCE[0]} == "$__hutch_driver" ]] || builtin return 1' DEBUG
}

trap '{ __hutch_abort 130; } 2>/dev/null' INT
# "kill 0" is meant for what the cell started. Unlike ignoring the signal, a trap is not passed on to those.
trap : TERM
# With set -e a failure ends the cell, and not the shell with its variables.
trap '{ __hutch_failure=$?; [[ $- != *e* ]] || __hutch_abort "$__hutch_failure"; } 2>/dev/null' ERR
set -o errtrace

# A cell is sourced here and not in a function, where its declare commands would make locals. The inner loop takes a
# stray break or continue, and the outer redirection hides this file's lines from a cell's set -x.
while __hutch_begin; do
  builtin set -- "${__hutch_args[@]}"
  {
    # shellcheck disable=SC2043
    for _ in once; do
      builtin set "-E$__hutch_options"
      __hutch_options=''
      # shellcheck source=/dev/null
      builtin source "$__hutch_code" 2>&9 9>&-
    done
    __hutch_end
  } 9>&2 2>/dev/null
  builtin trap - DEBUG
  builtin shopt -u extdebug
  builtin printf '{"done":%s,"exit_code":%s}\n' "$__hutch_id" "$__hutch_status" >&"$__hutch_replies"
done
