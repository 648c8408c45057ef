# What the scripts in setup.d, check.d and aside.d use to prepare the machine. Sourced by .ci/run.
#
#   $COUNTERFOIL_TOOLS      a folder for pinned tools, kept between runs; its bin/ is on PATH
#   $CI_TMP                 a folder that is removed when the run ends
#   apt_install PACKAGE...  installs those of the Debian packages that are missing
#   npm_install DIR SPEC... installs npm packages in that folder, unless an earlier run did
#   stop_on_exit PID        ends that process when the run ends, however it ends
#   wait_until COMMAND...   repeats the command until it succeeds, for up to a minute

export COUNTERFOIL_TOOLS=${COUNTERFOIL_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/counterfoil/tools}
export PATH=$COUNTERFOIL_TOOLS/bin:$PATH
mkdir -p "$COUNTERFOIL_TOOLS/bin"

CI_TMP=$(mktemp -d)
chmod 711 "$CI_TMP" # a server that refuses to run as root must reach its own folder inside

apt_install() {
	local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 -o DPkg::Options::=--force-unsafe-io)
	for package; do
		[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0
	[ "$(id -u)" = 0 ] || apt=(sudo "${apt[@]}")
	if [ ! -e "$CI_TMP/apt-updated" ]; then
		"${apt[@]}" update
		touch "$CI_TMP/apt-updated"
	fi
	"${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

npm_install() {
	local folder=$1
	shift
	[ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
	command -v npm >/dev/null || apt_install nodejs npm
	mkdir -p "$folder"
	npm install --loglevel=error --ignore-scripts --no-audit --no-fund --prefix "$folder" "$@"
	echo "$*" >"$folder/installed"
}

# The list is a file so that a subshell can add to it.
stop_on_exit() { echo "$1" >>"$CI_TMP/pids"; }

wait_until() {
	local deadline=$((SECONDS + 60))
	until "$@" >/dev/null 2>&1; do
		if [ "$SECONDS" -ge "$deadline" ]; then
			echo "gave up waiting for: $*" >&2
			"$@"
			return
		fi
		sleep 0.2
	done
}

stop_process() {
	kill "$1" 2>/dev/null || return 0
	for _ in {1..50}; do
		kill -0 "$1" 2>/dev/null || return 0
		sleep 0.1
	done
	kill -KILL "$1" 2>/dev/null || true
}

clean_up() {
	local pid
	if [ -e "$CI_TMP/pids" ]; then
		for pid in $(tac "$CI_TMP/pids"); do stop_process "$pid"; done
	fi
	rm -rf "$CI_TMP"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM
