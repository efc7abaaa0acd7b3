package main

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/cli"
	"github.com/headgate-cdc/headgate/internal/debezium"
	"github.com/headgate-cdc/headgate/internal/document"
)

type importOptions struct {
	file, offsets string
	isNew         bool
}

func importCommand() *cobra.Command {
	var o importOptions
	cmd := &cobra.Command{
		Use:   "import -f CONFIG",
		Short: "Turn a Debezium config into a spec that takes over from it, with a report",
		Example: `  curl -X PUT $CONNECT/connectors/shop/stop
  curl $CONNECT/connectors/shop > shop.json
  curl $CONNECT/connectors/shop/offsets > offsets.json
  headgate import -f shop.json --offsets offsets.json > shop.yaml
  SOURCE_PASSWORD=... headgate apply -f shop.yaml --wait`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	cmd.Flags().StringVarP(&o.file, "file", "f", "", "the config, as JSON or a properties file; - for standard input")
	cmd.Flags().StringVar(&o.offsets, "offsets", "", "the stopped connector's offsets, so that nothing is sent twice")
	cmd.Flags().BoolVar(&o.isNew, "new", false, "take nothing over: begin now, and follow snapshot.mode")
	cmd.MarkFlagsMutuallyExclusive("offsets", "new")
	requireFlags(cmd, "file")
	return cmd
}

func readWith[T any](cmd *cobra.Command, name string, parse func(string) (T, error)) (T, error) {
	return cli.ReadFile(name, cmd.InOrStdin(), func(file io.Reader, _ document.LookUp) (parsed T, err error) {
		text, err := document.ReadText(file)
		if err != nil {
			return parsed, err
		}
		return parse(string(text))
	})
}

// run writes the spec to standard output, and all that it has to say about it to standard error.
func (o importOptions) run(cmd *cobra.Command) error {
	config, err := readWith(cmd, o.file, debezium.ParseConfig)
	if err != nil {
		return err
	}
	conversion := debezium.Convert(config.Redacted())
	printFindings(cmd.ErrOrStderr(), conversion.Findings)
	if conversion.Err() != nil {
		return errors.New("no spec was written: correct the properties that are refused")
	}
	if !o.isNew && conversion.Spec.Snapshot.Mode != connectors.SnapshotOnly {
		if err := o.takeOver(cmd, &conversion); err != nil {
			return err
		}
	}
	if !conversion.Class.ReadsBinlog() && conversion.Spec.Source.Publication == "" {
		cmd.PrintErrf("\nThe spec makes its own publication. It will be refused if the publication %s exists and "+
			"leaves out tables, columns or rows: then name that as source.publication.\n", conversion.Publication)
	}

	spec, variables := withSecretVariables(conversion.Spec.WithoutDefaults(), config)
	for _, name := range variables {
		cmd.PrintErrf("It holds no secret: set %s before you apply it.\n", name)
	}
	return document.Write(cmd.OutOrStdout(), document.Connector{Spec: spec})
}

func (o importOptions) takeOver(cmd *cobra.Command, conversion *debezium.Conversion) error {
	var offset *connectors.Offset
	if o.offsets != "" {
		var err error
		offset, err = readWith(cmd, o.offsets, func(text string) (*connectors.Offset, error) {
			return conversion.Class.ParseOffset(text, conversion.Spec.Topics.Prefix)
		})
		if err != nil {
			return err
		}
	}
	switch {
	case !conversion.Class.ReadsBinlog():
		cmd.PrintErrf("\nThe spec takes over the slot %s and the publication %s, and copies nothing.\n",
			conversion.Slot, conversion.Publication)
	case offset == nil:
		return errors.New("no spec was written: only Debezium knows how far it has read the binlog, " +
			"so give its --offsets, or begin afresh with --new")
	default:
		cmd.PrintErr("\nThe spec goes on from Debezium's offset, and copies nothing.\n")
	}
	conversion.TakeOver(offset)
	return nil
}

// withSecretVariables puts a variable, like ${SOURCE_PASSWORD}, wherever the config has a secret.
// It also returns the names of those variables.
func withSecretVariables(spec connectors.Spec, config debezium.Config) (connectors.Spec, []string) {
	var names []string
	variable := func(name string) string {
		names = append(names, name)
		return "${" + name + "}"
	}
	if config["database.password"] != "" {
		spec.Source.URL = strings.Replace(spec.Source.URL, "@", ":"+variable("SOURCE_PASSWORD")+"@", 1)
	}
	if config["database.sslkey"] != "" {
		spec.Source.TLS.Key = variable("SOURCE_KEY")
	}
	if user, host, hasLogin := strings.Cut(spec.Format.Registry, "@"); hasLogin {
		spec.Format.Registry = user + ":" + variable("REGISTRY_PASSWORD") + "@" + host
	}
	return spec, names
}

// printFindings lists what became of each property, with the refused ones last.
func printFindings(w io.Writer, findings []debezium.Finding) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, verdict := range []debezium.Verdict{debezium.Honoured, debezium.NoBearing, debezium.Refused} {
		for _, finding := range findings {
			if finding.Verdict == verdict {
				// Quoting escapes any control characters, which would break the table.
				property := strings.Trim(strconv.Quote(finding.Property), `"`)
				fmt.Fprintf(table, "%s\t%s\t%s\n", verdict, property, finding.Note)
			}
		}
	}
	_ = table.Flush()
}
