# Follows docs/agents/clients.md as a new user would: its first two programs, on the packaged
# clients, must type-check and charge once between them. It needs the two checks before it.
export PATH=$PWD/bin:$PATH
unset STRIPE_API_KEY
package=$PWD/clients/typescript user=$CI_TMP/clients-manual
mkdir -p "$user/node_modules/counterfoil"
first_block() { awk -v fence='```'"$1" '$0 == fence { on = 1; next } on && $0 == "```" { exit } on' docs/agents/clients.md; }
first_block python >"$user/pay.py"
first_block ts >"$user/pay.mts"
(cd "$package" && npm pack --silent --ignore-scripts --pack-destination "$user")
cd "$user"
tar -xzf counterfoil-*.tgz -C node_modules/counterfoil --strip-components 1

"$package/node_modules/.bin/tsc" --strict --module nodenext --target es2022 pay.mts
PYTHONPATH=$CI_TMP/wheel "$python_env/bin/mypy" --strict pay.py
counterfoil init --log ./log
PYTHONPATH=$CI_TMP/wheel "$python_env/bin/python" pay.py | tee said
node pay.mjs | tee -a said
test "$(grep -c charging said)" = 1
test "$(grep -c 'ch_1 ch_1' said)" = 2
