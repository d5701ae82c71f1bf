package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/yarnctl/yarnctl/client"
	"github.com/yarnctl/yarnctl/internal/verdict"
)

func (p *program) logsCommand() *cobra.Command {
	var options client.LogOptions
	command := &cobra.Command{
		Use:   "logs APP [SERVICE|INSTANCE]",
		Short: "Print an application's logs, while it runs or after it has ended",
		Long: `Print what an application's scripts wrote to standard output and error.

Each line starts with its instance's name, unless one instance was asked for: then the log is printed
byte for byte. With --json, each line is a JSON object.`,
		Example: `  yarnctl logs train -f
  yarnctl logs train worker
  yarnctl logs train worker_3 > worker_3.log`,
		Args: exactly("APP", "[SERVICE|INSTANCE]"), ValidArgsFunction: p.completeApplication,
		RunE: p.onApplication(func(ctx context.Context, app *client.Application, args []string) error {
			if len(args) > 0 {
				options.Target = args[0]
			}
			if options.Master && options.Target != "" {
				return usageError{errors.New("--master takes no service or instance")}
			}
			printer := p.newLogPrinter(p.stdout, !p.json)
			printer.bare = options.Target
			return printer.copy(app.Logs(ctx, options))
		}),
	}
	command.Flags().BoolVarP(&options.Follow, "follow", "f", false, "keep printing until the application ends")
	command.Flags().BoolVar(&options.Master, "master", false, "print the application master's own log")
	return command
}

type logPrinter struct {
	*program
	out    io.Writer
	asText bool
	// bare is the instance whose lines get no prefix.
	bare     string
	prefixes map[string]string
	// unread is set once whoever was reading the output has gone.
	unread bool
}

func (p *program) newLogPrinter(out io.Writer, asText bool) *logPrinter {
	return &logPrinter{program: p, out: out, asText: asText, prefixes: map[string]string{}}
}

// copy prints every line. Gaps are reported where they occur, and make it fail at the end.
func (l *logPrinter) copy(lines iter.Seq2[client.LogLine, error]) error {
	gaps, encoder := 0, l.encoder()
	for line, err := range lines {
		if _, missing := errors.AsType[*client.MissingLogError](err); missing {
			l.note("%v", err)
			gaps++
			continue
		}
		if err == nil && l.asText {
			err = l.print(line)
		} else if err == nil {
			err = encoder.Encode(line)
		}
		if err != nil {
			return err
		}
	}
	if gaps > 0 {
		return fmt.Errorf("%s could not be read whole", verdict.Count(gaps, "log"))
	}
	return nil
}

func (l *logPrinter) print(line client.LogLine) error {
	text := line.Text
	if line.Instance != l.bare {
		text = l.prefix(line.Instance) + text + "\n"
	} else if !line.Unterminated {
		text += "\n"
	}
	l.printing.Lock()
	defer l.printing.Unlock()
	_, err := io.WriteString(l.out, text)
	l.unread = errors.Is(err, syscall.EPIPE)
	return err
}

func (l *logPrinter) prefix(instance string) string {
	if _, known := l.prefixes[instance]; !known {
		prefix := "[" + instance + "]"
		if colours(l.out) {
			palette := []int{36, 32, 33, 35, 34, 96, 92, 93, 95, 94} // no red, which would look like an error
			prefix = fmt.Sprintf("\x1b[%dm%s\x1b[0m", palette[len(l.prefixes)%len(palette)], prefix)
		}
		l.prefixes[instance] = prefix + " "
	}
	return l.prefixes[instance]
}
