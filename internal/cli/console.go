package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/internal/document"
)

// The values of --output.
const (
	formatTable = "table"
	formatJSON  = "json"
	formatYAML  = "yaml"
)

var formats = []string{formatTable, formatJSON, formatYAML}

// console is a command's standard streams. Results go to out, in the chosen format, so that a script can read them.
// Progress, warnings and questions go to errOut.
type console struct {
	format      string
	in          interruptibleReader
	out, errOut printer
}

func newConsole(cmd *cobra.Command, format string) *console {
	return &console{
		format: format,
		in:     interruptibleReader{ctx: cmd.Context(), from: cmd.InOrStdin()},
		out:    newPrinter(cmd.OutOrStdout()),
		errOut: newPrinter(cmd.ErrOrStderr()),
	}
}

// forPeople reports whether results are written as text and tables, rather than as JSON or YAML.
func (c *console) forPeople() bool { return c.format == formatTable }

// show writes a result as JSON or YAML, or else calls printForPeople.
func show[T any](c *console, result T, printForPeople func()) error {
	switch c.format {
	case formatYAML:
		return document.WriteYAML(c.out, result)
	case formatJSON:
		encoder := json.NewEncoder(c.out)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	default:
		printForPeople()
		return nil
	}
}

// showDone is show for the result of a change, which people see as one line.
func showDone[T any](c *console, result T, format string, args ...any) error {
	return show(c, result, func() { c.out.marked("✓", format, args...) })
}

// listing describes the table in which people see a list.
type listing[T any] struct {
	header []string
	// empty is written in place of a table without rows.
	empty string
	row   func(T) []string
}

func (l listing[T]) print(c *console, items []T) {
	if len(items) == 0 {
		c.errOut.printf("%s\n", l.empty)
		return
	}
	rows := [][]string{l.header}
	for _, item := range items {
		rows = append(rows, l.row(item))
	}
	c.out.table(rows...)
}

func (l listing[T]) show(c *console, items []T) error {
	return show(c, items, func() { l.print(c, items) })
}

func (l listing[T]) showAll(c *console, list iter.Seq2[T, error]) error {
	items, err := collect(list)
	if err != nil {
		return err
	}
	return l.show(c, items)
}

func addYesFlag(cmd *cobra.Command, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "do not ask for confirmation")
}

// confirm describes a loss and has the user type a name. It does not ask with --yes, or without a terminal.
func (c *console) confirm(yes bool, name, loss string) error {
	if yes || !isTerminal(c.in.from) {
		return nil
	}
	c.errOut.printf("%s\nType %s to confirm: ", loss, name)
	answer, _ := bufio.NewReader(c.in).ReadString('\n')
	if strings.TrimSpace(answer) != name {
		return &ExitError{Failed, errors.New("nothing was done")}
	}
	return nil
}

// confirmLosses warns of each loss, and then confirms if there is any.
func (c *console) confirmLosses(yes bool, name string, losses ...string) error {
	if len(losses) == 0 {
		return nil
	}
	for _, loss := range losses {
		c.errOut.marked("!", "%s", loss)
	}
	return c.confirm(yes, name, "What is lost cannot be brought back.")
}

// interruptibleReader is standard input, whose reads end at Ctrl-C.
type interruptibleReader struct {
	ctx  context.Context
	from io.Reader
}

func (r interruptibleReader) Read(p []byte) (int, error) {
	// An abandoned read may still finish later, so it gets a buffer of its own.
	buffer := make([]byte, len(p))
	done := make(chan error, 1)
	var n int
	go func() {
		var err error
		n, err = r.from.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
