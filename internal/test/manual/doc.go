// Package manual tests the repository's Markdown pages. Their relative links must
// resolve, the commands and flags that they mention must exist, and each code block
// must be one of these:
//
//   - An sh block. A page's commands run in order, in one bash, in a new folder with
//     its own HOME and the real programs on PATH. Each must exit with 0, or as its
//     comment says: "# exits 82". 'counterfoil serve' goes on in the background, and
//     port 8787 becomes a free one. A command that names another host is refused.
//   - An output block: all that the block before it prints. "…" stands for any text
//     within a line or, alone on a line, for any lines.
//   - A go block that is an excerpt of an Example with an Output comment. In an
//     excerpt, the line "// ..." or "# ..." stands for any lines.
//   - Data: json, jsonl, text, csv, ini, toml or yaml.
//   - A block whose first line, or the paragraph before it, tells the reader
//     "Not run by the tests: REASON".
//
// HTML comments on the lines before a block say more:
//
//	<!-- before: COMMAND -->  prepares for the block, in the page's shell
//	<!-- after: COMMAND -->   checks what it did
//	<!-- file: NAME -->       saves it there; unless it is data, a later command must name it
//	<!-- run by: PATH -->     that test holds the same lines, or reads them from the page
//
// The shell first reads testdata/shell.sh, and then the page's own set-up if it has one:
// testdata/cli.sh for docs/agents/cli.md, testdata/clients-python-README.sh for
// clients/python/README.md. With -short no example is run. To test one page:
//
//	go test ./internal/test/manual -run Pages/cli$
package manual
