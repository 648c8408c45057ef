# Fuzzes every target in the module for the time given, such as 10s. Run it from the root.
status=0
for found in $(grep -ro --include='*_test.go' --exclude-dir=node_modules '^func Fuzz[A-Za-z0-9]*' . | sed 's/func //' | sort); do
	folder=$(dirname "${found%:*}") target=${found#*:}
	if out=$(go test "$folder" -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 10x 2>&1); then
		echo "$folder $target: $(echo "$out" | grep -o 'execs: [0-9]*' | tail -n 1)"
	else
		echo "$out"
		status=1
	fi
done
exit $status
