needs jq ssh-keygen check-tlog-proof
counterfoil init >log.pub
counterfoil run --agent shop --type order.place --scope order:7 --id order-7 --amount 4200 --currency USD -- true
ref=$(counterfoil list --json | jq -r '.[0].action_ref')
ssh-keygen -q -t ed25519 -N '' -f id_ed25519
