package document

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/field"
	"github.com/headgate-cdc/headgate/tenants"
)

const (
	maxFileBytes  = 1 << 20
	longFileBytes = 64 << 10
)

// longFiles has a server read one long file at a time, since its nodes can take over a hundred times its size.
// Short files never wait.
var longFiles sync.Mutex

// Connector is a spec as a file has it.
type Connector struct {
	Kind   string `json:"kind,omitempty" enum:"connector"`
	Tenant string `json:"tenant,omitempty" doc:"Whose it is, where the key or the command does not say."`
	connectors.Spec
}

// Tenant is a tenant as a file has it. What it leaves out stays as it is.
type Tenant struct {
	Kind          string             `json:"kind,omitempty" enum:"tenant"`
	Name          string             `json:"name"`
	Plan          string             `json:"plan,omitempty"`
	Limits        *tenants.Overrides `json:"limits,omitempty" doc:"All of its overrides."`
	TopicPrefixes *[]string          `json:"topicPrefixes,omitempty"`
	GroupPrefixes *[]string          `json:"groupPrefixes,omitempty"`
	Networks      *[]string          `json:"networks,omitempty"`
	Kafka         *tenants.Logins    `json:"kafka,omitempty" doc:"For onboarding, where Headgate cannot make users."`
}

// Plan is a plan as a file has it.
type Plan struct {
	Kind string `json:"kind" enum:"plan"`
	tenants.Plan
}

// Document is one document of a file. Exactly one of its three exported fields is set.
type Document struct {
	Connector *Connector
	Tenant    *Tenant
	Plan      *Plan

	node *yaml.Node
}

func (d Document) String() string {
	switch {
	case d.Plan != nil:
		return "the plan " + d.Plan.Name
	case d.Tenant != nil:
		return "the tenant " + d.Tenant.Name
	default:
		return "the connector " + strings.TrimPrefix(d.Connector.Tenant+"/"+d.Connector.Name, "/")
	}
}

// Validate returns, as field.Errors, what can be found wrong without asking a server.
// It accepts a certificate without its key, since the server may have that already.
func (d Document) Validate() error {
	var faults field.Errors
	switch {
	case d.Plan != nil:
		faults = d.Plan.Limits.Check("limits.")
		faults.Check("name", tenants.CheckName(d.Plan.Name))
	case d.Tenant != nil:
		faults = cmp.Or(d.Tenant.Limits, &tenants.Overrides{}).Check("limits.")
		faults.Check("name", tenants.CheckName(d.Tenant.Name))
	default:
		spec := d.Connector.Spec
		if spec.Source.TLS.Key == "" {
			spec.Source.TLS.Cert = ""
		}
		return spec.Validate()
	}
	return faults.Err()
}

// ReadText returns a small file's text in UTF-8.
func ReadText(file io.Reader) ([]byte, error) {
	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("it is over the limit of %d bytes; a wildcard can stand for many tables", maxFileBytes)
	}
	return text, nil
}

// LookUp gives the value of a variable.
type LookUp func(name string) (string, bool)

// Read reads a file of YAML or JSON, and checks each document against its schema. Unless lookUp is nil,
// ${NAME} in a text stands for a variable, whose value is never read as YAML.
func Read(file io.Reader, lookUp LookUp) (documents []Document, err error) {
	text, err := ReadText(file)
	if err != nil {
		return nil, err
	}
	if len(text) > longFileBytes {
		longFiles.Lock()
		defer longFiles.Unlock()
	}
	x := expansion{lookUp: lookUp}
	var failures []error
	for root, err := range parse(text) {
		if err != nil {
			return nil, err
		}
		d := Document{node: root}
		tree, err := x.document(root)
		if err == nil {
			err = d.decode(tree)
		}
		if err != nil {
			failures = append(failures, d.Locate(err))
		}
		if x.exceeded != nil || len(failures) == mostFaults {
			break
		}
		documents = append(documents, d)
	}
	err = errors.Join(failures...)
	if err == nil && len(documents) == 0 {
		err = errors.New("it is empty: write a spec, with name, source.url and tables")
	}
	return documents, err
}

// ReadSpec is Read for a file that is to hold one connector's spec.
func ReadSpec(file io.Reader, lookUp LookUp) (Document, error) {
	documents, err := Read(file, lookUp)
	if err != nil {
		return Document{}, err
	}
	specs := slices.DeleteFunc(documents, func(d Document) bool { return d.Connector == nil })
	if len(specs) != 1 {
		return Document{}, fmt.Errorf("it holds %d connectors: write one, with name, source.url and tables", len(specs))
	}
	return specs[0], nil
}

func (d *Document) decode(tree any) error {
	members, isObject := tree.(map[string]any)
	if !isObject {
		return field.Invalid("", "write a spec, with name, source.url and tables")
	}
	kind, _ := members["kind"].(string)
	kind = strings.ToLower(kind)
	if kind != "" {
		members["kind"] = kind
	}
	switch cmp.Or(kind, guessKind(members)) {
	case "plan":
		return decodeAs(members, &d.Plan)
	case "tenant":
		return decodeAs(members, &d.Tenant)
	case "connector":
		return decodeAs(members, &d.Connector)
	default:
		return field.Invalid("kind", "choose connector, tenant or plan")
	}
}

// guessKind returns the kind of a document that does not say.
func guessKind(members map[string]any) string {
	hasAny := func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return members[name] != nil })
	}
	isJustName := len(members) == 1 && hasAny("name")
	switch {
	case hasAny("source", "tables"):
		return "connector"
	case isJustName || hasAny("plan", "limits", "groupPrefixes", "topicPrefixes", "networks", "kafka"):
		return "tenant"
	default:
		return "connector"
	}
}

func decodeAs[T Connector | Tenant | Plan](members map[string]any, into **T) error {
	text, err := json.Marshal(members)
	if err != nil {
		return field.Invalid("", "it holds a number that JSON cannot")
	}
	if err := check[T](text); err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
