export COUNTERFOIL_LOG=$PWD/log
go_build quarter "$TESTDATA/audit.go"
./quarter
counterfoil key >log.pub
