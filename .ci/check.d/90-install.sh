# Installs as users do, outside the checkout: from the files of make dist, and from a git URL.
# Each install then does the main job. Only this machine's programs are built.
apt_install git systemd umoci
module=$(go list -m) job=$root/internal/tools/dist/testdata/job user=$CI_TMP/install
host=$(go env GOHOSTOS)/$(go env GOHOSTARCH)
tag=v$(jq -r .version clients/typescript/package.json)
downloads=$(go env GOMODCACHE)/cache/download
export PYTHON=$python_env/bin/python
export npm_config_loglevel=error npm_config_audit=false npm_config_fund=false npm_config_prefer_offline=true

same() { [ "$1" = "$2" ] || { echo "got '$1', want '$2'" >&2 && exit 1; }; }

# main_job COMMAND... pays twice with the command, in a new log. One charge must come of it, and an export that verifies.
main_job() {
	export COUNTERFOIL_LOG=$PWD/log
	counterfoil init >log.pub
	same "$("$@")" ch_1
	same "$("$@")" ch_1
	same "$(wc -l <charges)" 1
	counterfoil export --output log.jsonl
	same "$(jq -j '.receipt.kind // empty | . + " "' log.jsonl)" "genesis authorization outcome replay "
	counterfoil-verify log.jsonl --key log.pub >/dev/null
}

# The empty package.json keeps npm from installing in a folder above.
enter() { step "install: $1" && mkdir -p "$user/$1" && cd "$user/$1" && echo {} >package.json; }

with_programs() {
	export PATH=$1:$PATH
	same "$(counterfoil --version)" "counterfoil version $tag"
	same "$(counterfoil-verify --version)" "counterfoil-verify version $tag"
	main_job sh "$job/pay.sh"
}

# The environment's own pip and flit_core do the work, and none of it is seen afterwards.
pip() { "$PYTHON" -m venv --without-pip venv && "$PYTHON" -m pip "$@" -q --root-user-action=ignore --no-index --no-build-isolation --prefix venv; }

with_python() {
	cp "$job/pay.py" .
	main_job venv/bin/python -I pay.py
}

with_node() {
	cp "$job/pay.mjs" .
	main_job node pay.mjs
	same "$(node_modules/.bin/counterfoil-verify-js log.jsonl --key log.pub | jq -r .verdict)" valid
	same "$(sed s/4200/42/ log.jsonl | node_modules/.bin/counterfoil-verify-js - --key log.pub >/dev/null || echo $?)" 1
}

# The working tree as a tagged repository, so that what is not yet committed is tested too.
git init -q --bare -b main "$user/repo.git"
snapshot() { git --git-dir "$user/repo.git" --work-tree . -c user.name=ci -c user.email=ci@example.invalid "$@"; }
snapshot add -A
snapshot commit -q -m snapshot
snapshot tag "$tag"
# It stands in for the project's URL, and git may reach nothing else.
export GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1
export GIT_CONFIG_KEY_0=url.file://$user/repo.git.insteadOf GIT_CONFIG_VALUE_0=https://$module

export DIST=$user/dist
make dist TARGETS="$host python npm"

enter archive
cp ../dist/* .
sha256sum --check --ignore-missing SHA256SUMS
tar -xzf counterfoil-*-linux-*.tar.gz --strip-components 1
cmp LICENSE "$root/LICENSE"
for program in counterfoil counterfoil-verify; do
	same "$(LC_ALL=C readelf -d $program | xargs)" "There is no dynamic section in this file."
done
with_programs "$PWD"
# It exits 0 after a misspelt setting, so it must also say nothing.
sed "s|/usr/local/bin|$PWD|" counterfoil.service >here.service
same "$(systemd-analyze verify ./here.service 2>&1 || echo failed)" ""
systemd-analyze security --offline=true --threshold=20 ./here.service | tail -n 1

# No container engine runs here, so the image is unpacked by an OCI tool and run in its own root.
enter image
mkdir layout && tar -xzf ../dist/*-oci-*.tar.gz -C layout
sudo=$([ "$(id -u)" = 0 ] || echo sudo)
$sudo umoci unpack --image "layout:counterfoil:${tag#v}" bundle
settings=$($sudo cat bundle/config.json)
in_image() {
	$sudo env -i $(jq -r '.process.env[]' <<<"$settings") "$(PATH=$PATH:/usr/sbin command -v chroot)" \
		--userspec "$(jq -r '.process.user | "\(.uid):\(.gid)"' <<<"$settings")" bundle/rootfs "$(jq -r '.process.args[0]' <<<"$settings")" "$@"
}
in_image init >log.pub
claim=(claim --agent billing --type payment.send --scope invoice:1 --id 1)
in_image settle "$(in_image "${claim[@]}" | jq -r .claim)" --status succeeded >/dev/null
same "$(in_image "${claim[@]}" | jq -r .status)" SKIP
same "$(in_image serve --sidecar </dev/null | jq -r '.url | startswith("http://127.0.0.1:")')" true
in_image export | counterfoil-verify - --key log.pub >/dev/null
$sudo rm -rf bundle

enter wheel
cp ../dist/*.whl .
pip install ./counterfoil-*.whl
with_python

enter pip-git
pip install "git+https://github.com/counterfoil/counterfoil@$tag#subdirectory=clients/python"
with_python

enter npm-package
cp ../dist/*.tgz .
npm install ./counterfoil-*.tgz
with_node

# npm cannot install from a folder inside a repository, so it gets a clone.
enter npm-git
umask 077
git clone -q --branch "$tag" https://github.com/counterfoil/counterfoil source
npm ci --prefix source/clients/typescript
npm install --install-links ./source/clients/typescript
with_node

step "install: the same bytes from that clone, with another umask and time zone"
DIST=dist TZ=Asia/Tokyo make -C source dist TARGETS="$host python npm"
cmp ../dist/SHA256SUMS source/dist/SHA256SUMS

# Go gets a module cache of its own, or this tag would stay in the real one. With the
# flags of make build, it still finds the dependencies in the build cache.
export GOMODCACHE=$user/modules GOPROXY=file://$downloads GOPRIVATE=$module GOSUMDB=off
export CGO_ENABLED=0 GOFLAGS="-trimpath -modcacherw"

enter go-install
export GOBIN=$PWD/bin
go install github.com/counterfoil/counterfoil/cmd/...@$tag
with_programs "$GOBIN"

enter go-module
cp "$job/main.go" .
go mod init example.com/pay
go get github.com/counterfoil/counterfoil@$tag
go build -mod=mod -o pay .
main_job ./pay
