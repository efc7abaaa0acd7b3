// Package demo is the two tenants of `headgate dev --demo`. It sets them up through the API, as any user would.
package demo

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/folder"
	"github.com/headgate-cdc/headgate/internal/lib/retry"
	"github.com/headgate-cdc/headgate/internal/lib/secret"
	"github.com/headgate-cdc/headgate/internal/localstack"
	"github.com/headgate-cdc/headgate/tenants"
	"github.com/headgate-cdc/headgate/web"
)

//go:embed shop.sql
var schema string

const connectorName = "shop"

// Shops is the demo's tenants.
type Shops []shop

type shop struct {
	tenant                tenants.Tenant // with its secrets
	databaseURL, kcatFile string
}

// Open sets up whatever of the demo is missing, and waits a while for its streams to run.
func Open(ctx context.Context, dir string, postgres *localstack.Postgres, operator *client.Client) (Shops, error) {
	var shops Shops
	for _, name := range []string{"acme", "globex"} {
		s, err := openShop(ctx, filepath.Join(dir, name), name, postgres, operator)
		if err != nil {
			return nil, fmt.Errorf("set up the demo's tenant %s: %w", name, err)
		}
		shops = append(shops, s)
	}
	for _, s := range shops {
		s.awaitStream(ctx, operator)
	}
	return shops, ctx.Err()
}

// awaitStream waits up to a minute for the shop's connector to get past its first snapshot.
func (s shop) awaitStream(ctx context.Context, operator *client.Client) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	starting := []connectors.State{connectors.Provisioning, connectors.Snapshotting, connectors.Retrying}
	for {
		c, err := operator.Connector(ctx, s.tenant.Name, connectorName)
		if err != nil || !slices.Contains(starting, c.Status.State) {
			return
		}
		retry.Sleep(ctx, 100*time.Millisecond)
	}
}

// openShop sets up one tenant with its database and connector. The API shows secrets only once, so it keeps them in
// files whose names begin with stem.
func openShop(
	ctx context.Context, stem, name string, postgres *localstack.Postgres, operator *client.Client,
) (shop, error) {
	password, err := folder.Keep(stem+".database.json", func() (string, error) { return secret.NewPassword(), nil })
	if err != nil {
		return shop{}, fmt.Errorf("load password: %w", err)
	}
	s := shop{kcatFile: stem + ".kcat"}
	s.databaseURL, err = postgres.EnsureDatabase(ctx, name+"_shop", password)
	if err != nil {
		return shop{}, fmt.Errorf("create database: %w", err)
	}
	if err := s.execute(ctx, schema); err != nil {
		return shop{}, fmt.Errorf("create tables: %w", err)
	}

	tenantFile := stem + ".tenant.json"
	if _, err := operator.Tenant(ctx, name); client.StatusOf(err) == http.StatusNotFound {
		_ = os.Remove(tenantFile) // Someone has deleted the tenant, so any secrets in the file are void.
	}
	s.tenant, err = folder.Keep(tenantFile, func() (tenants.Tenant, error) {
		return operator.CreateTenant(ctx, tenants.Request{Name: name})
	})
	if err != nil {
		return shop{}, fmt.Errorf("create tenant: %w", err)
	}
	if err := folder.WritePrivate(s.kcatFile, []byte(s.tenant.Kafka.Clients.Librdkafka+"log_level=3\n")); err != nil {
		return shop{}, fmt.Errorf("write kcat settings: %w", err)
	}

	_, err = operator.CreateConnector(ctx, name, connectors.Spec{
		Name:   connectorName,
		Source: connectors.Source{URL: s.databaseURL},
		Tables: []connectors.TableEntry{{Name: "customers"}, {Name: "products"}, {Name: "orders"}},
	})
	existsAlready := client.StatusOf(err) == http.StatusConflict
	if err != nil && !existsAlready {
		return shop{}, fmt.Errorf("create connector: %w", err)
	}
	return s, nil
}

func (s shop) execute(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, s.databaseURL)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, sql)
	return err
}

// traffic places an order, ships the oldest open one, and deletes old ones.
const traffic = `
	INSERT INTO orders (customer_id, sku, quantity)
	SELECT customers.id, sku, 1 + (random() * 4)::int FROM customers, products ORDER BY random() LIMIT 1;
	UPDATE orders SET status = 'shipped'
	WHERE id = (SELECT id FROM orders WHERE status = 'placed' ORDER BY id DESC OFFSET 3 LIMIT 1);
	DELETE FROM orders WHERE id <= (SELECT max(id) - 200 FROM orders)`

// MakeTraffic writes to every shop until ctx ends. It ignores errors, since people experiment with these databases.
func (shops Shops) MakeTraffic(ctx context.Context) error {
	for {
		for _, s := range shops {
			_ = s.execute(ctx, traffic)
		}
		if !retry.Sleep(ctx, 2*time.Second) {
			return nil
		}
	}
}

// PrintGuide prints the tenants' keys, and lines to paste that show a change arriving.
func (shops Shops) PrintGuide(out io.Writer, serverURL, kcat string) {
	if len(shops) == 0 {
		return
	}
	for _, s := range shops {
		fmt.Fprintf(out, "  Tenant %-7s API key %s\n", s.tenant.Name, s.tenant.APIKey)
		fmt.Fprintf(out, "                 Console %s\n", web.SignInLink(serverURL, s.tenant.APIKey))
		fmt.Fprintf(out, "                 Kafka login in %s\n", s.kcatFile)
	}
	first := shops[0]
	fmt.Fprintf(out, `
Watch %[1]s's orders, with its own Kafka login:

  %[4]s -F %[2]s -C -q -u -t %[1]s.shop.public.orders -o end

and place one yourself:

  psql %[3]s -c "INSERT INTO orders (sku, quantity) VALUES ('pump', 42)"

`, first.tenant.Name, first.kcatFile, first.databaseURL, kcat)
}
