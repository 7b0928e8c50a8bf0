package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spanfeed/spanfeed/internal/endpoint"
	"github.com/spanfeed/spanfeed/internal/fault"
)

// again returns this command line with the flags of a [fault.Error], and without secrets.
func (a *app) again(flags []string) string {
	args := a.redactedArgs()
	for pair := range slices.Chunk(flags, 2) {
		switch name, value := pair[0], pair[1]; {
		case name == "--remove":
			flag, unwanted := parseRemoval(value)
			args = editArgs(args, "--"+flag, func(given string) []string { rest, _ := listWithout(flag, []string{given}, unwanted); return rest })
		case strings.HasPrefix(name, "--on-"):
			args = append(editArgs(args, name, func(string) []string { return nil }), pair...)
		default:
			args = append(args, pair...)
		}
	}
	return "spanfeed " + fault.ShellWords(args)
}

// editArgs gives a flag, wherever it stands, the values that edit returns for the one that it has.
func editArgs(args []string, flag string, edit func(value string) []string) (edited []string) {
	for i := 0; i < len(args); i++ {
		value, found := strings.CutPrefix(args[i], flag+"=")
		if args[i] == flag && i+1 < len(args) {
			i++
			value, found = args[i], true
		}
		if !found {
			edited = append(edited, args[i])
			continue
		}
		for _, left := range edit(value) {
			edited = append(edited, flag, left)
		}
	}
	return edited
}

// goOnLine is again for a feed that servers run.
func (a *app) goOnLine(name string, flags []string) string {
	command := "resume"
	for pair := range slices.Chunk(flags, 2) {
		if pair[0] != "--on-schema-change" && pair[0] != "--on-history-loss" {
			command = "alter"
		}
	}
	return strings.TrimSpace("spanfeed " + command + " " + fault.ShellWord(name) + a.stateFlag() + " " + fault.ShellWords(flags))
}

// stateFlag returns what a suggested command needs to find the same state store.
func (a *app) stateFlag() string {
	if a.state == endpoint.DefaultState || a.state == "" {
		return ""
	}
	return " --state " + fault.ShellWord(endpoint.Redact(a.state))
}

// pasteable completes the commands of a remedy from this command line.
func (a *app) pasteable(remedy string) string { return a.blanks.Replace(a.withStateFlag(remedy)) }

// blanksOf returns what puts a command's source and sinks, without secrets, for SOURCE and TARGET in a remedy's commands.
func blanksOf(command *cobra.Command, args []string) *strings.Replacer {
	source, _ := command.Flags().GetString("source")
	if at := slices.Index(strings.Fields(command.Use)[1:], "SOURCE"); at >= 0 && at < len(args) {
		source = args[at]
	}
	if source == "" {
		return strings.NewReplacer()
	}
	source = fault.ShellWord(endpoint.Redact(source))
	sinks, _ := command.Flags().GetStringArray("into")
	into := ""
	for _, sink := range sinks {
		into += " --into " + fault.ShellWord(endpoint.Redact(sink))
	}
	return strings.NewReplacer("spanfeed check SOURCE", "spanfeed check "+source, " --source SOURCE", " --source "+source, " --into TARGET", cmp.Or(into, " --into TARGET"))
}

// withStateFlag makes the commands of a remedy act on this state store, and not on a feed of the same name in another.
func (a *app) withStateFlag(remedy string) string {
	lines := strings.Split(remedy, "\n")
	for i, line := range lines {
		words := strings.Fields(line)
		if len(words) > 2 && words[0] == "spanfeed" && slices.Contains([]string{"alter", "drop", "release", "resume", "resync", "status"}, words[1]) && !slices.Contains(words, "--state") {
			lines[i] += a.stateFlag()
		}
	}
	return strings.Join(lines, "\n")
}

func (a *app) redactedArgs() []string {
	args := make([]string, len(a.args))
	for i := range args {
		args[i] = a.redactedArg(i)
	}
	return args
}

func (a *app) redactedArg(i int) string {
	flag, value, joined := strings.Cut(a.args[i], "=")
	prefix := flag + "="
	if !joined || !strings.HasPrefix(flag, "--") {
		prefix, flag, value = "", a.args[max(i-1, 0)], a.args[i]
	}
	if flag == "--token" {
		return prefix + "…"
	}
	if !strings.HasPrefix(flag, "--") {
		flag = ""
	}
	return prefix + endpoint.SecretFlag(flag, value)
}

// withoutSecrets mends a message that quotes the command line.
func (a *app) withoutSecrets(message string) string {
	for i, arg := range a.args {
		if redacted := a.redactedArg(i); redacted != arg && arg != "" {
			message = strings.ReplaceAll(message, arg, redacted)
			_, value, _ := strings.Cut(arg, "=")
			if _, left, _ := strings.Cut(redacted, "="); strings.HasPrefix(arg, "--") && value != "" {
				message = strings.ReplaceAll(message, value, left)
			}
		}
	}
	return message
}
