outage=outage
. "$TESTDATA/providers.sh"
_save 0 lookup.sh "$(sed -n '/^#!\/bin\/sh/,/^```/p' "$REPO/docs/operators/providers.md" | sed '$d')"

# fill_in does what a person would, and saves the sheet as a German Excel does.
fill_in() {
	awk -F, -v OFS=';' -v ORS='\r\n' '
		NR > 1 { $15 = "Failed" }
		NR > 1 && ($2 == "disputed" || $10 ~ /8$/) { $15 = "succeeded"; $16 = "found_" NR }
		{ $1 = $1; print }' worksheet.csv >checked.csv
}
