needs COUNTERFOIL_POSTGRES_BIN
PATH=$PATH:$COUNTERFOIL_POSTGRES_BIN
cluster=$(mktemp -d /tmp/postgres-XXXXXX)
chmod 777 "$cluster"

# PostgreSQL refuses to run as root.
as_server() (
	cd "$cluster"
	if [ "$(id -u)" = 0 ]; then set -- setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; fi
	"$@" -D "$cluster/data"
)
trap 'as_server pg_ctl stop --mode=immediate >/dev/null; rm -rf "$cluster"' EXIT
as_server initdb --no-sync --auth=trust --username=postgres
as_server pg_ctl start --wait --log "$cluster/log" --options "-p $PORT2 -c listen_addresses=127.0.0.1 -c unix_socket_directories="
swap db.example "127.0.0.1:$PORT2"
