package main

// appHelp gives each command one line, and leaves the rest to its own help.
const appHelp = `counterfoil: {{.Usage}}

Usage: counterfoil COMMAND [FLAGS]
{{range .VisibleCategories}}{{if .Name}}
{{.Name}}:{{range .VisibleCommands}}
   {{printf "%-12s" .Name}}{{.Usage}}{{end}}{{end}}{{end}}

For every command:{{range .VisibleFlags}}{{if .TakesValue}}
   {{.}}{{end}}{{end}}

Start with 'counterfoil init'. 'counterfoil COMMAND --help' has examples.
`
