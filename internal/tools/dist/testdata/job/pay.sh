# Pays one invoice with the command line, and prints the result. Each charge is a line in "charges".
counterfoil run --agent billing --type payment.send --scope invoice:1042 --id 1042 --amount 4200 --currency USD \
	-- sh -c 'echo "$COUNTERFOIL_IDEMPOTENCY_KEY" >> charges; echo ch_1'
