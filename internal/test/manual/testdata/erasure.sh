export COUNTERFOIL_LOG=$PWD/log
counterfoil init >log.pub
pay() { counterfoil run --agent "$1" --type payment.send --scope "$2" --amount 4200 --currency USD --args "$3" -- echo "$4" >/dev/null; }
pay billing order/1 '{"to":"Ana Ruiz"}' paid
pay support ticket/7 '{"order":1}' 'mailed ANA@example.com'
pay billing order/2 '{"to":"Diana Ruiz-Lee"}' 'paid bob@example.com'
pay billing customer/812 '{}' paid
ref=$(counterfoil list --scope order/2 | awk 'NR == 2 { print $1 }')
counterfoil backup payments.backup
grep -aq 'Ana Ruiz' payments.backup
