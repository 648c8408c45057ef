package main

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// pressTab types each line and a Tab into a real shell on a terminal, and prints what the line becomes.
// The shell's Ctrl-O prints and clears it, in a spelling that the echo of the keys cannot match.
const pressTab = `
zmodload zsh/zpty
zpty shell "$START"
zpty -w shell "$SETUP; echo RE''ADY"
zpty -r shell said '*READY*'
for line; do
	zpty -wn shell "$line"$'\t\C-o'
	zpty -r shell said '*GOT<*>TOG*'
	print -r -- "${${said##*GOT<}%%>TOG*}"
done
zpty -d shell`

func TestCompletionInRealShells(t *testing.T) {
	cases := [][2]string{
		{"counterfoil sett", "counterfoil settle"},
		{"counterfoil --actor run token cre", "counterfoil --actor run token create"},
		{"counterfoil --log=x run --failed", "counterfoil --log=x run --failed-exit"},
		{"counterfoil claim --scope a:b --curr", "counterfoil claim --scope a:b --currency"},
		{"counterfoil token create x --acto", "counterfoil token create x --actor"},
		{"counterfoil verify zebr", "counterfoil verify zebra.jsonl"},
		{"counterfoil --log zebr", "counterfoil --log zebra.jsonl"},
		{"counterfoil claim --agent zebr", "counterfoil claim --agent zebr"},
		{"counterfoil run -- cat zebr", "counterfoil run -- cat zebra.jsonl"},
		{"counterfoil run -- cat --failed", "counterfoil run -- cat --failed"},
		{"counterfoil-verify zebr", "counterfoil-verify zebra.jsonl"},
		{"counterfoil-verify x --checkp", "counterfoil-verify x --checkpoint"},
		{"counterfoil-verify cosign --log-", "counterfoil-verify cosign --log-key"},
	}
	for name, shell := range map[string]struct{ start, setUp string }{
		"bash": {"bash --norc", `source <(counterfoil completion bash); bind -x '"\C-o": printf "G%sT<%s>TOG\n" O "$READLINE_LINE"; READLINE_LINE='`},
		"zsh":  {"zsh -f", `autoload compinit; compinit -u -D; source <(counterfoil completion zsh); say() { printf 'G%sT<%s>TOG\n' O "$BUFFER"; BUFFER= }; zle -N say; bindkey -e '^O' say`},
		"fish": {"fish --no-config", `counterfoil completion fish | source; bind \t complete; bind \co 'printf "G%sT<%s>TOG\n" O (commandline); commandline ""'`},
	} {
		t.Run(name, func(t *testing.T) {
			for _, program := range []string{name, "zsh"} {
				if _, err := exec.LookPath(program); err != nil {
					t.Skip(program + " is not installed")
				}
			}
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			cmd := exec.CommandContext(ctx, "zsh", "-f", "-c", pressTab, "zsh")
			for _, c := range cases {
				cmd.Args = append(cmd.Args, c[0])
			}
			cmd.Dir = t.TempDir()
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + cmd.Dir, "TERM=vt100", "LANG=C.UTF-8", "START=" + shell.start, "SETUP=" + shell.setUp}
			if err := os.WriteFile(cmd.Dir+"/zebra.jsonl", nil, 0o600); err != nil {
				t.Fatal(err)
			}
			out, err := cmd.CombinedOutput()
			lines := strings.Split(strings.TrimSpace(string(out)), "\n")
			if err != nil || len(lines) != len(cases) {
				t.Fatalf("%v\n%s", err, out)
			}
			for i, c := range cases {
				if got := strings.TrimSpace(lines[i]); got != c[1] {
					t.Errorf("%q and Tab gave %q, want %q", c[0], got, c[1])
				}
			}
		})
	}
}

func TestCompletionNamesItsShells(t *testing.T) {
	d := newDesk(t)
	_, said := d.exits(2, "completion powershell")
	d.wantIn(said, "bash, zsh or fish")
	d.wantIn(d.ok("completion Bash"), "'counterfoil token create')")
}
