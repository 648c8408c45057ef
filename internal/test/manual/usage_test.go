//go:build unix

package manual

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	commandWord = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	flagWord    = regexp.MustCompile(`^--[a-z][a-z0-9-]*`)
	listed      = regexp.MustCompile(`(?m)^ {2,}([a-z][a-z0-9-]*(?:, [a-z][a-z0-9-]*)*)`)
	invocation  = regexp.MustCompile(`(?m)(?:^|[|&;(] *)(counterfoil(?:-verify)? [^|&;)#\n]*)`)
	quoted      = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	helps       sync.Map
)

// help is what a command, such as "counterfoil key rotate", says to --help=all; "" if there is no such command.
func help(command string) string {
	once, _ := helps.LoadOrStore(command, sync.OnceValue(func() string {
		words := strings.Fields(command)
		out, err := exec.Command(filepath.Join(bin, words[0]), append(words[1:], "--help=all")...).Output()
		if err != nil {
			return ""
		}
		return string(out)
	}))
	return once.(func() string)()
}

// subcommands tries the words that a command's help lists or puts after its name.
func subcommands(command string) (found []string) {
	text := help(command)
	candidates := regexp.MustCompile(command+` ([a-z][a-z0-9-]*)`).FindAllStringSubmatch(text, -1)
	if _, list, ok := strings.Cut(text, "COMMAND"); ok {
		candidates = append(candidates, listed.FindAllStringSubmatch(list, -1)...)
	}
	for _, m := range candidates {
		for name := range strings.SplitSeq(m[1], ", ") {
			if sub := command + " " + name; name != "help" && !slices.Contains(found, sub) && help(sub) != "" && help(sub) != text {
				found = append(found, sub)
			}
		}
	}
	return found
}

var allHelp = sync.OnceValue(func() (all string) {
	for queue := []string{"counterfoil", "counterfoil-verify"}; len(queue) > 0; queue = queue[1:] {
		all += help(queue[0])
		queue = append(queue, subcommands(queue[0])...)
	}
	return all
})

func hasFlag(text, flag string) bool {
	return flag == "--help" || regexp.MustCompile(flag+`([^a-z0-9-]|$)`).MatchString(text)
}

// checkSpan checks inline code that is a command, with or without the program's name, or a flag.
func (p *page) checkSpan(span string) error {
	first, _, _ := strings.Cut(span, " ")
	switch flag := flagWord.FindString(span); {
	case first == "counterfoil" || first == "counterfoil-verify":
		return checkUsage(span)
	case commandWord.MatchString(first) && strings.Contains(span, " --") && help("counterfoil "+first) != "":
		return checkUsage("counterfoil " + span)
	case flag != "":
		// Another program's flag is known by its use in a block.
		if !hasFlag(allHelp(), flag) && !slices.ContainsFunc(p.blocks, func(b block) bool { return hasFlag(b.text, flag) }) &&
			!parses("counterfoil list", flag) {
			return fmt.Errorf("no command has the flag %s", flag)
		}
	}
	return nil
}

// checkScript checks the commands of a block that is not run here.
func checkScript(script string) error {
	for _, m := range invocation.FindAllStringSubmatch(strings.ReplaceAll(script, "\\\n", " "), -1) {
		if err := checkUsage(m[1]); err != nil {
			return err
		}
	}
	return nil
}

func checkUsage(line string) error {
	line, _, _ = strings.Cut(quoted.ReplaceAllString(line, "TEXT"), " -- ")
	words := strings.Fields(line)
	if len(words) == 3 && regexp.MustCompile(`^v?\d$`).MatchString(words[2]) {
		return nil // the name of a format, such as "counterfoil receipt v1"
	}
	command, flags := words[0], []string{}
	for i, word := range words[1:] {
		if flag := flagWord.FindString(word); flag != "" {
			flags = append(flags, flag)
		} else if commandWord.MatchString(word) && !strings.HasPrefix(words[i], "-") {
			if help(command+" "+word) != "" {
				command += " " + word
			} else if strings.Contains(help(command), command+" COMMAND") {
				return fmt.Errorf("%s has no command %s", command, word)
			}
		}
	}
	for _, flag := range flags {
		if !hasFlag(help(command), flag) && !parses(command, flag) {
			return fmt.Errorf("%s has no flag %s", command, flag)
		}
	}
	return nil
}

// parses finds a flag that the help leaves out: the complaint is then about the next one, and nothing runs.
func parses(command, flag string) bool {
	words := strings.Fields(command)
	out, _ := exec.Command(filepath.Join(bin, words[0]), append(words[1:], flag+"=1", "--zzzz")...).CombinedOutput()
	return strings.Contains(string(out), "zzzz") || strings.Contains(string(out), "invalid value")
}
