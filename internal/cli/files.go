package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/document"
)

// ReadFile passes the file of that name, or for "-" stdin, to one of package document's readers.
func ReadFile[T any](name string, stdin io.Reader, read func(io.Reader, document.LookUp) (T, error)) (result T, err error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return result, misuse("%w", err)
		}
		defer file.Close()
		stdin = file
	}
	result, err = read(stdin, os.LookupEnv)
	return result, InFile(name, err)
}

// InFile puts a file's name before each line of an error in it.
func InFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return misuse("%s: %s", name, strings.ReplaceAll(err.Error(), "\n", "\n  "+name+": "))
}

// source is a document, and the file that it is in.
type source struct {
	document.Document
	file string
}

// locate gives the faults that the API has found in a document their lines.
func (d source) locate(err error) error {
	if problem, ok := errors.AsType[*client.Problem](err); ok && len(problem.Errors) > 0 {
		return InFile(d.file, d.Locate(problem.Errors))
	}
	return err
}

func addFile(cmd *cobra.Command, file *string) *cobra.Command {
	cmd.Flags().StringVarP(file, "file", "f", "", "the spec, in YAML or JSON; - for standard input")
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("file"), cmd.MarkFlagFilename("file", "yaml", "yml", "json")))
	return cmd
}

// ofSpec adapts a command that takes one connector's spec by --file.
func (s *session) ofSpec(file *string, run func(tenant string, spec connectors.Spec) error) func([]string) error {
	return func([]string) error {
		read, err := ReadFile(*file, s.in, document.ReadSpec)
		if err != nil {
			return err
		}
		tenant, err := s.tenantOf(read.Connector)
		if err != nil {
			return err
		}
		return source{read, *file}.locate(run(tenant, read.Connector.Spec))
	}
}

func (s *session) tenantOf(c *document.Connector) (string, error) {
	if c.Tenant != "" && s.tenantFlag != "" && c.Tenant != s.tenantFlag {
		return "", misuse("the file gives %s to the tenant %s, and --tenant says %s: remove one or the other", c.Name, c.Tenant, s.tenantFlag)
	}
	return s.tenant(c.Tenant)
}

// input is standard input, whose reads end at Ctrl-C.
type input struct {
	ctx  context.Context
	from io.Reader
}

func (in input) Read(p []byte) (int, error) {
	var n int
	buffer, done := make([]byte, len(p)), make(chan error, 1)
	go func() {
		var err error
		n, err = in.from.Read(buffer)
		done <- err
	}()
	select {
	case err := <-done:
		return copy(p, buffer[:n]), err
	case <-in.ctx.Done():
		return 0, in.ctx.Err()
	}
}
