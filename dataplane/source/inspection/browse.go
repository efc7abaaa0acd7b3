package inspection

import (
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/dataplane/source"
	"github.com/headgate-cdc/headgate/dataplane/source/match"
)

const maxCatalogTables = 5000

// ForBrowsing returns the inspection of a database for which there is no spec yet.
func ForBrowsing(request connectors.CatalogRequest, options source.PreflightOptions) Inspection {
	return Inspection{Options: options, Spec: connectors.Spec{Source: request.Source}.WithDefaults()}
}

// Browsable returns the tables that a catalog is to list, and how many more there are.
func Browsable(relations []match.Relation) (listed []match.Relation, omitted int) {
	for _, r := range relations {
		if r.HasChanges() && len(r.Ancestors) == 0 && !r.IsShadow {
			listed = append(listed, r)
		}
	}
	count := min(len(listed), maxCatalogTables)
	return listed[:count], len(listed) - count
}

// Complete gives a catalog the inspection's report, and the name of the service that runs the database, if any.
func (in *Inspection) Complete(catalog *connectors.Catalog, provider string) {
	catalog.Report = in.Found.Checks.Report()
	catalog.Provider = provider
	if catalog.Tables == nil {
		catalog.Tables = []connectors.CatalogTable{}
	}
}
