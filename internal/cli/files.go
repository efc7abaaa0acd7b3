package cli

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/internal/document"
)

// ReadFile passes the file of that name, or stdin for "-", to one of package document's readers.
func ReadFile[T any](name string, stdin io.Reader, read func(io.Reader, document.LookUp) (T, error)) (T, error) {
	input := stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			var none T
			return none, misuse("%w", err)
		}
		defer file.Close()
		input = file
	}
	result, err := read(input, os.LookupEnv)
	return result, InFile(name, err)
}

// InFile puts a file's name before each line of an error that was found in it. It returns nil for nil.
func InFile(name string, err error) error {
	if err == nil {
		return nil
	}
	return misuse("%s: %s", name, strings.ReplaceAll(err.Error(), "\n", "\n  "+name+": "))
}

// fileDocument is a document, and the file that it was read from.
type fileDocument struct {
	doc  document.Document
	file string
}

// locate adds the file and line to each fault that the API has found in the document. Other errors pass unchanged.
func (d fileDocument) locate(err error) error {
	problem, ok := errors.AsType[*client.Problem](err)
	if !ok || len(problem.Errors) == 0 {
		return err
	}
	return InFile(d.file, d.doc.Locate(problem.Errors))
}

func requireFileFlag(cmd *cobra.Command) {
	cobra.CheckErr(cmd.MarkFlagRequired("file"))
	cobra.CheckErr(cmd.MarkFlagFilename("file", "yaml", "yml", "json"))
}

// tenantOfDocument returns the tenant of a connector's document, which may leave it to --tenant or to the key.
func (e *environment) tenantOfDocument(ctx context.Context, c *document.Connector) (string, error) {
	if c.Tenant != "" && e.tenantFlag != "" && c.Tenant != e.tenantFlag {
		return "", misuse("the file gives %s to the tenant %s, and --tenant says %s: remove one or the other",
			c.Name, c.Tenant, e.tenantFlag)
	}
	return e.tenantName(ctx, c.Tenant)
}
