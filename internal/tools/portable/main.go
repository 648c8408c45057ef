// Portable checks the module's types for each operating system that is named, such as
// windows. It reads the source and compiles nothing, so it takes seconds where go build takes minutes.
package main

import (
	"log"
	"os"

	"golang.org/x/tools/go/packages"
)

func main() {
	for _, system := range os.Args[1:] {
		all, err := packages.Load(&packages.Config{Mode: packages.LoadAllSyntax, Env: append(os.Environ(), "GOOS="+system)}, "./...")
		if err != nil {
			log.Fatal(err)
		}
		if len(all) == 0 || packages.PrintErrors(all) > 0 {
			log.Fatalf("the module does not build for %s", system)
		}
	}
}
