package spec

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"
)

// CommandService is the name of the one service of [ForCommand].
const CommandService = "main"

// ForCommand returns a spec that runs one command in a copy of the working directory, with the active Python
// environment, 2 GiB and one core. It is named after that folder. Each word arrives as it is.
func ForCommand(words ...string) *Spec {
	return forCommand(words, shellWord)
}

// ForTasks is [ForCommand] for a command that is run once for each task. In its words, {task} stands for the task's index,
// and {COLUMN} for its value in one of the columns. Other braces are left as they are.
func ForTasks(tasks Tasks, columns []string, words ...string) *Spec {
	variables := map[string]string{"TASK": "YARNCTL_TASK"}
	for _, column := range columns {
		variables[variableName(column)] = ParamVariable(column)
	}
	placeholder := regexp.MustCompile(`\{[^{}]+\}`)
	s := forCommand(words, func(word string) string {
		var quoted strings.Builder
		from := 0
		for _, at := range placeholder.FindAllStringIndex(word, -1) {
			variable := variables[variableName(word[at[0]+1:at[1]-1])]
			if variable != "" && !strings.HasSuffix(word[:at[0]], "$") { // ${NAME} is a shell's
				quoted.WriteString(shellText(word[from:at[0]]) + `"$` + variable + `"`)
				from = at[1]
			}
		}
		return cmp.Or(quoted.String()+shellText(word[from:]), shellWord(""))
	})
	service := s.Services[CommandService]
	service.Tasks = &tasks
	s.Services[CommandService] = service
	return s
}

// shellText quotes a part of a word.
func shellText(text string) string {
	if text == "" {
		return ""
	}
	return shellWord(text)
}

func forCommand(words []string, quote func(string) string) *Spec {
	dir, _ := filepath.Abs(".") // without it the spec cannot be resolved either
	script := ""
	if len(words) > 0 {
		script = "exec" // so that signals and the exit code are the command's own
	}
	if len(words) > 0 && strings.HasPrefix(words[0], "-") {
		script += " --"
	}
	for _, word := range words {
		script += " " + quote(word)
	}
	return &Spec{
		Name: strings.ToValidUTF8(filepath.Base(dir), "_"), Workdir: ".", Python: PythonAuto,
		Services: map[string]Service{CommandService: {Script: script, Resources: Resources{Memory: 2048, VCores: 1}}},
	}
}

// shellWord quotes a word for bash. A carriage return is spelt out, since a script loses those at its lines' ends.
func shellWord(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.NewReplacer("'", `'\''`, "\r", `'$'\r''`).Replace(word) + "'"
}
