export COUNTERFOIL_LOG=$PWD/log
go_build june "$TESTDATA/statements.go"
./june
counterfoil key >log.pub
