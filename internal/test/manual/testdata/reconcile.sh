export COUNTERFOIL_LOG=$PWD/log
counterfoil init >log.pub
ref=$(counterfoil claim --agent billing --type payment.send --scope order:1042 --amount 4200 --currency USD --provider bank --tagged |
	sed 's/.*"action_ref":"\([0-9a-f]*\)".*/\1/')
