#!/bin/sh
# sudo for a sandbox, in which no program can gain privilege: hutch starts the command in this one's place.
requests=/dev/hutch/sudo user=root shell='' background='' dir=$PWD

while [ $# -gt 0 ]; do
  case $1 in
    --) shift; break ;;
    --user) user=$2; shift ;;
    --user=*) user=${1#*=} ;;
    --login) shell=-l ;;
    --shell) shell=${shell:--} ;;
    --background) background=yes ;;
    --preserve-env* | --set-home | --non-interactive | --stdin | --validate | --reset-timestamp) ;;
    -[!-]*)
      letters=${1#-}
      while [ "$letters" ]; do
        rest=${letters#?}
        case $letters in
          u*) if [ "$rest" ]; then user=$rest rest=''; else user=$2; shift; fi ;;
          p*) if [ "$rest" ]; then rest=''; else shift; fi ;;
          i*) shell=-l ;;
          s*) shell=${shell:--} ;;
          b*) background=yes ;;
          [EHnSvkKAP]*) ;;
          *) echo "sudo: the sandbox's sudo has no option -${letters%"$rest"}" >&2; exit 1 ;;
        esac
        letters=$rest
      done ;;
    -*) echo "sudo: the sandbox's sudo has no option $1" >&2; exit 1 ;;
    *) break ;;
  esac
  shift
done
user=${user#\#}

if [ "$shell" ]; then
  [ $# = 0 ] || set -- -c '"$@"' sh "$@"
  [ "$shell" = - ] || { set -- -l "$@"; dir='~'; }
  set -- "$(command -v bash || echo sh)" "$@"
elif [ $# = 0 ]; then
  set -- true
fi

if [ ! -p $requests ]; then
  [ "$(id -u)" != 0 ] || [ "$user" != root ] || exec env "$@"
  echo 'sudo: this sandbox has no sudo: start it with --sudo ("sudo": true in a Job)' >&2
  exit 1
fi
case $user in
  root) ;;
  *[!0-9]*) id -u "$user" >/dev/null 2>&1 || { echo "sudo: unknown user $user" >&2; exit 1; } ;;
esac

# The inner shell waits while hutch takes its arguments, variables and descriptors. Its stdout brings the exit code back.
ask() {
  # shellcheck disable=SC2016
  { code=$(/bin/sh -c 'echo $$ >"$0" && kill -STOP $$' $requests "$user" "$dir" /bin/sh -c 'env "$@" 3>&-; echo $? >&3' sudo "$@"); } 9>&1
  [ "$code" ] || echo 'sudo: the command was killed, or could not be started' >&2
  return "${code:-1}"
}
if [ "$background" ]; then ask "$@" & else ask "$@"; fi
