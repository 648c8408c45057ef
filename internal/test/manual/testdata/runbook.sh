mkdir safe
export COUNTERFOIL_LOG=$PWD/OLD
counterfoil init >log.pub
pay() { counterfoil run --agent billing --type payment.send --scope "$1" --id "$1" --amount 4200 --currency USD -- echo paid; }
pay invoice:1 >/dev/null
cp OLD/key.pem safe/
swap /mnt/safe "$PWD/safe"
swap '--log OLD' "--log $PWD/OLD"
