# PostgreSQL's server, from Debian.
if ! compgen -G "/usr/lib/postgresql/*/bin/initdb" > /dev/null; then
  apt-get update -q && DEBIAN_FRONTEND=noninteractive apt-get install -q -y postgresql
fi
export PATH="$PATH:$(dirname "$(ls /usr/lib/postgresql/*/bin/initdb | tail -n 1)")"
