# Each test starts a cluster of its own from these programs, since some crash it.
apt_install postgresql pgbouncer
COUNTERFOIL_POSTGRES_BIN=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)
export COUNTERFOIL_POSTGRES_BIN COUNTERFOIL_PGBOUNCER=/usr/sbin/pgbouncer
