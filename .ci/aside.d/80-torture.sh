# The fault suite at its short length. The fuzz targets' seeds ran with the other tests.
go vet -tags torture ./internal/test/torture
go test -tags torture -count=1 -v ./internal/test/torture | sh internal/test/torture/brief.sh
