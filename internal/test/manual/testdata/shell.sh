# What a page's set-up and marks can use, beside $REPO, $TESTDATA and the free ports
# $PORT (which stands for 8787) and $PORT2 to $PORT4. The harness ends whatever they start.
set -eo pipefail
mkdir "$HOME" "$_STATE/work"
cd "$_STATE/work"

# needs PROGRAM|COUNTERFOIL_VARIABLE... skips the rest of the page without one, and brings the variable in.
needs() {
	local name outer
	for name; do
		outer=_OUTER_$name
		case $name in
		COUNTERFOIL_*) [ -n "${!outer}" ] && export "$name=${!outer}" ;;
		python3) python3 -c 'import sys; assert sys.version_info >= (3, 10)' 2>/dev/null ;;
		openssl) openssl genpkey -algorithm ed25519 >/dev/null 2>&1 ;;
		*) command -v "$name" >/dev/null ;;
		esac || { printf %s "$name" >"$_STATE/missing"; exit 1; }
	done
}

# swap OLD NEW replaces text in the commands and files that follow, such as a host with its stand-in.
swap() { _old+=("$1") _new+=("$2"); }
_old=() _new=()

# await COMMAND... repeats a command until it succeeds.
await() {
	local deadline=$((SECONDS + 60))
	until "$@"; do
		[ $SECONDS -lt $deadline ] || { echo "gave up on: $*"; return 1; }
		sleep 0.05
	done
}

# listening PORT
listening() { (: <"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# go_build PROGRAM FILE.go builds a program that imports this module.
go_build() { go build -C "$REPO" -o "$PWD/$1" "$(cd "$(dirname "$2")" && pwd)/${2##*/}"; }

# serve FLAGS... starts 'counterfoil serve' on $PORT, in place of the last one. stop_serving ends it.
serve() {
	stop_serving
	[[ " $*" == *" --listen"* ]] || set -- --listen "127.0.0.1:$PORT" "$@"
	counterfoil serve "$@" >>"$_STATE/marks.out" 2>&1 &
	_server=$!
	await _settled
	listening "$PORT"
}
_settled() { listening "$PORT" || ! kill -0 "$_server" 2>/dev/null; }
stop_serving() {
	if [ -n "$_server" ] && kill "$_server" 2>/dev/null; then wait "$_server" || true; fi
	_server=
}

# _adapt LINE TEXT leaves the text in $_command, with its stand-ins.
_adapt() {
	local i rest url='[a-z]+://([^/@[:space:]]*@)?([[:alnum:]][[:alnum:].-]*)(.*)'
	_command=$2
	for i in "${!_old[@]}"; do _command=${_command//"${_old[i]}"/"${_new[i]}"}; done
	_command=${_command//:8787/:$PORT}
	printf %s "$1" >"$_STATE/line"
	printf %s "$_command" >"$_STATE/command"
	rest=$_command
	while [[ $rest =~ $url ]]; do
		case ${BASH_REMATCH[2]} in
		127.0.0.1 | localhost) rest=${BASH_REMATCH[3]} ;;
		*) echo "${BASH_REMATCH[2]} is another host: swap it for a stand-in"; exit 1 ;;
		esac
	done
}

_save() {
	_adapt "$1" "$3"
	mkdir -p "$(dirname "$2")"
	printf %s "$_command" >"$2"
	[[ $3 != '#!'* ]] || chmod +x "$2"
}

# _prepare LINE STATUS COMMAND
_prepare() {
	local sudo='(^|[[:space:]])sudo ' server='^(([A-Z_]+=[^ ]* +)*)counterfoil serve(.*)' background='(.*[^&])&[[:space:]]*(#.*)?$'
	_adapt "$1" "$3"
	if [[ $_command =~ $sudo ]]; then echo "a test does not use sudo"; exit 1; fi
	if [[ $_command != *--sidecar* && $_command =~ $server ]]; then
		_command=${BASH_REMATCH[1]}serve${BASH_REMATCH[3]}
		if [[ $_command =~ $background ]]; then _command=${BASH_REMATCH[1]}; fi
	fi
	_status=$2
	[ "$_status" = 0 ] || set +e
}

_expect() {
	[ "$1" = "$_status" ] || { echo "it exited with $1, not $_status"; exit 1; }
	set -e
}
