# litewitness, a C2SP witness, with the program that tells it of a log. What only
# these programs use is compiled without optimization, which is quicker.
witness_version=0.6.1
witness_home=$COUNTERFOIL_TOOLS/torchwood-$witness_version
if [ ! -x "$witness_home/litewitness" ] || [ ! -x "$witness_home/witnessctl" ]; then
	GOBIN=$witness_home go install -gcflags='modernc.org/...=-N -l' "filippo.io/torchwood/cmd/"{litewitness,witnessctl}"@v$witness_version"
fi
ln -sf "$witness_home/litewitness" "$witness_home/witnessctl" "$COUNTERFOIL_TOOLS/bin/"

# A program that checks a tlog-proof with a later torchwood, which needs a later Go.
if [ ! -x "$COUNTERFOIL_TOOLS/bin/check-tlog-proof" ]; then
	GOTOOLCHAIN=go1.27.3 go build -C cmd/counterfoil/testdata/torchwood -gcflags='all=-N -l' -o "$COUNTERFOIL_TOOLS/bin/check-tlog-proof"
fi
