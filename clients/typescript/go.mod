// Not Go code. This file keeps the Go files that some npm packages ship in
// node_modules out of the root module's ./...
module typescript

go 1.26
