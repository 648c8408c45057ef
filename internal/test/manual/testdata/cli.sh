needs jq
printf '#!/bin/sh\necho "{}"\n' >pay.sh
chmod +x pay.sh

unknown_action() {
	counterfoil run --agent billing --type mail.send --scope list -- false 2>/dev/null || true
	counterfoil list --state unknown --json | jq -r '.[0].action_ref'
}
