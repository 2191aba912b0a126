#!/usr/bin/env bash
# Starts the project's docker-compose.yml, unedited, and uses the broker from the host. Then it
# hands the image to the trials of a pod and of the cluster.
# Usage: compose_test.sh HOLLER, the command as built for the host. DEBIAN_RELEASE=trixie
# makes the base image of Debian 13.
set -euo pipefail
holler=$(realpath "$1")
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

fail() {
  echo "Failed: $*" >&2
  exit 1
}

skip() {
  [[ -z ${CI:-} ]] || fail "$@"
  echo "Skipped: $*"
  exit 77
}

progress() { echo "[${SECONDS} s] $*"; }

docker info &>/dev/null || skip "no Docker engine answers."
if docker compose version &>/dev/null; then
  compose_program=(docker compose)
elif command -v docker-compose >/dev/null; then
  compose_program=(docker-compose)
else
  skip "Docker Compose is not installed."
fi

project=holler-test-$$-$RANDOM
# Images and containers inherit the base image's label, which is how they are found and removed.
label=holler.test=$project
scratch=$(mktemp -d)
export HOLLER_BASE_IMAGE=$project-base
# Compose 1 makes the cluster's networks even for one broker, and a user's may have the usual subnet.
HOLLER_SUBNET=$(/usr/bin/python3 -B -c 'from tests.cluster.fleet_containers import *; print(unused_subnet())')
export HOLLER_SUBNET
export HOLLER_PORT=0 HOLLER_FRAME_PORT=0 HOLLER_HTTP_PORT=0 HOLLER_AMQP_PORT=0  # Any free ones.
# BuildKit would leave the toolchain in its cache, where the label does not reach.
export DOCKER_BUILDKIT=${DOCKER_BUILDKIT:-0}

compose() { "${compose_program[@]}" --file docker-compose.yml --project-name "$project" "$@"; }

inspect() { docker inspect --format "$1" "$container"; }

clean_up() {
  (($? == 0)) || compose logs --no-color || true
  set +e
  [[ -z ${telnet_pid:-} ]] || kill "$telnet_pid" 2>/dev/null
  [[ -z ${stand_ins_pid:-} ]] || wait "$stand_ins_pid"
  compose down --volumes
  docker container prune --force --filter "label=$label" >/dev/null
  docker image prune --all --force --filter "label=$label" >/dev/null
  rm -rf "$scratch"
}
trap clean_up EXIT

# wait_until WHAT COMMAND...
wait_until() {
  local deadline=$((SECONDS + 60))
  until "${@:2}"; do
    ((SECONDS < deadline)) || fail "timed out waiting until $1."
    sleep 0.2
  done
}

is_healthy() { [[ $(inspect '{{.State.Health.Status}}') == healthy ]]; }

last_health_check_start() {
  date +%s%N --date "$(inspect '{{range .State.Health.Log}}{{println (json .Start)}}{{end}}' |
    tr -d '"' | grep . | tail -n 1)"
}

health_was_checked_after() { (($(last_health_check_start) > $1)); }

# What telnet has shown since its own greeting.
transcript() { tr -d '\r' <"$scratch/screen" | sed '1,/^Escape character/d'; }

telnet_shows() { grep -qx "$1" <<<"$(transcript)"; }

# Sends its arguments as lines from the host, and prints the answers.
say() {
  printf '%s\n' "$@" | nc -N -w 60 localhost "$(compose port holler 4655 | cut -d : -f 2)"
}

bring_up() {
  compose up --detach
  container=$(compose ps --quiet holler)
  wait_until "the container is healthy" is_healthy
}

start_broker() {
  progress "making the base image"
  tests/systems/make_root.sh "${DEBIAN_RELEASE:-bookworm}" - --include=passwd |
    docker import --change "LABEL $label" - "$HOLLER_BASE_IMAGE" >/dev/null
  progress "building"
  # The trial of the cluster then finds these layers in the cache, or else builds them and says why.
  docker build --build-arg "BASE_IMAGE=$HOLLER_BASE_IMAGE" tests/compose/stand_ins &>/dev/null &
  stand_ins_pid=$!
  # Optimising is most of the build's time, and the other tests run the optimised programs.
  compose build --build-arg BUILD_TYPE=None holler
  progress "starting"
  bring_up
}

check_it_is_alone() {
  [[ $(compose ps --quiet) == "$container" ]] || fail "a plain start gave: $(compose ps)"
}

check_ports_are_on_loopback() {
  local published
  published=$(docker port "$container")
  if grep -v -- '-> 127\.0\.0\.1:' <<<"$published"; then fail "a port is open beyond loopback."; fi
}

check_user_is_not_root() {
  local uid
  uid=$(docker exec "$container" cat /proc/1/status | awk '$1 == "Uid:" { print $3 }')
  ((uid > 0)) || fail "the broker runs as user '$uid'."
}

check_descriptor_limit() {
  local soft hard
  read -r _ _ _ soft hard _ < <(docker exec "$container" grep 'open files' /proc/1/limits)
  ((soft == hard && soft > 15000)) || fail "the broker may open $soft descriptors of $hard."
}

check_room_carries_chat_and_nothing_else() {
  local port keyboard
  port=$(compose port holler 4655 | cut -d : -f 2)
  mkfifo "$scratch/keyboard"
  telnet localhost "$port" >"$scratch/screen" 2>&1 <"$scratch/keyboard" &
  telnet_pid=$!
  exec {keyboard}>"$scratch/keyboard"
  echo PING >&"$keyboard"
  wait_until "telnet is in the room" telnet_shows PONG

  wait_until "a health check has run" health_was_checked_after "$(date +%s%N)"
  say "hello from the host"
  wait_until "the chat arrives" telnet_shows "hello from the host"
  [[ $(transcript) == $'PONG\nhello from the host' ]] || fail "telnet showed: $(transcript)"
}

check_command_works_inside_and_from_the_host() {
  docker exec "$container" holler pub room "from inside"
  wait_until "the container's command is heard" telnet_shows "from inside"
  "$holler" --url "holler://$(compose port holler 4656)" pub room "over frames"
  wait_until "the host's command is heard" telnet_shows "over frames"
}

# The host's port is not the one that the broker knows of.
check_console_works_from_the_host() {
  local site page
  site=http://localhost:$(compose port holler 4657 | cut -d : -f 2)
  page=$(curl --fail --silent --show-error --noproxy localhost "$site/")
  [[ $page == *"<title>"* ]] || fail "the console is: $page"
  curl --fail --silent --show-error --noproxy localhost --header "Origin: $site" \
    --data-binary "from the console" "$site/v1/topics/room"
  wait_until "the console is heard" telnet_shows "from the console"
}

store_a_job() {
  local answers
  answers=$(say "QUEUE kitchen orders.#" "PUBLISH orders.new two pizzas")
  [[ $answers == +OK*$'\n'+OK* ]] || fail "storing a job got: $answers"
}

check_job_outlasts_the_container() {
  compose down
  bring_up
  local answers
  answers=$(say "PEEK kitchen")
  [[ $answers == "+INFO JOB;"*" orders.new two pizzas"$'\n'+OK* ]] || fail "PEEK got: $answers"
}

# telnet is still connected, as a user's would be.
check_stop_is_clean() {
  compose stop
  local outcome
  outcome=$(inspect '{{.State.Status}} with {{.State.ExitCode}} after {{.RestartCount}} restarts')
  [[ $outcome == "exited with 0 after 0 restarts" ]] || fail "the broker $outcome."
}

hand_the_image_on() {
  local image
  image=$(inspect '{{.Image}}')
  compose down --volumes
  progress "trying it as a pod"
  HOLLER_IMAGE=$image /usr/bin/python3 -B -m unittest tests.compose.container_trial
  progress "trying the cluster"
  HOLLER=$holler HOLLER_IMAGE=$image \
    /usr/bin/python3 -B -m tests.cluster.fleet_trial "${compose_program[@]}"
}

start_broker
progress "checking"
check_it_is_alone
check_ports_are_on_loopback
check_user_is_not_root
check_descriptor_limit
check_room_carries_chat_and_nothing_else
check_command_works_inside_and_from_the_host
check_console_works_from_the_host
store_a_job
check_stop_is_clean
check_job_outlasts_the_container
hand_the_image_on
progress "passed"
