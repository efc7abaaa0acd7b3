// Package demo is the two tenants of `headgate dev --demo`. It sets them up through the API, as any user would.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
	"github.com/headgate-cdc/headgate/internal/lib/folder"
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
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
			c, err := operator.Connector(ctx, s.tenant.Name, connectorName)
			if state := c.Status.State; err != nil || state != connectors.Provisioning && state != connectors.Snapshotting && state != connectors.Retrying {
				break
			}
		}
	}
	return shops, ctx.Err()
}

// openShop keeps what is shown only once in files whose names begin with stem.
func openShop(ctx context.Context, stem, name string, postgres *localstack.Postgres, operator *client.Client) (shop, error) {
	s := shop{kcatFile: stem + ".kcat"}
	password, err := folder.Keep(stem+".database.json", func() (string, error) { return secret.NewPassword(), nil })
	if err != nil {
		return s, err
	}
	if s.databaseURL, err = postgres.EnsureDatabase(ctx, name+"_shop", password); err != nil {
		return s, err
	}
	if err := s.execute(ctx, schema); err != nil {
		return s, err
	}

	if _, err := operator.Tenant(ctx, name); client.StatusOf(err) == http.StatusNotFound {
		_ = os.Remove(stem + ".tenant.json") // its secrets went with the tenant
	}
	if s.tenant, err = folder.Keep(stem+".tenant.json", func() (tenants.Tenant, error) {
		return operator.CreateTenant(ctx, tenants.Request{Name: name})
	}); err != nil {
		return s, err
	}
	_, err = operator.CreateConnector(ctx, name, connectors.Spec{
		Name: connectorName, Source: connectors.Source{URL: s.databaseURL},
		Tables: []connectors.TableEntry{{Name: "customers"}, {Name: "products"}, {Name: "orders"}},
	})
	if client.StatusOf(err) == http.StatusConflict {
		err = nil
	}
	return s, errors.Join(err, folder.WritePrivate(s.kcatFile, []byte(s.tenant.Kafka.Clients.Librdkafka+"log_level=3\n")))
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

// trade places an order, ships the oldest open one, and deletes old ones.
const trade = `
	INSERT INTO orders (customer_id, sku, quantity)
	SELECT customers.id, sku, 1 + (random() * 4)::int FROM customers, products ORDER BY random() LIMIT 1;
	UPDATE orders SET status = 'shipped' WHERE id = (SELECT id FROM orders WHERE status = 'placed' ORDER BY id DESC OFFSET 3 LIMIT 1);
	DELETE FROM orders WHERE id <= (SELECT max(id) - 200 FROM orders)`

// Trade makes light traffic until ctx ends. It shrugs off errors, since people experiment with these databases.
func (shops Shops) Trade(ctx context.Context) error {
	for tick := time.Tick(2 * time.Second); ; {
		for _, s := range shops {
			_ = s.execute(ctx, trade)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
	}
}

// Introduce prints the tenants' keys, and lines to paste that show a change arriving.
func (shops Shops) Introduce(out io.Writer, serverURL, kcat string) {
	if len(shops) == 0 {
		return
	}
	for _, s := range shops {
		fmt.Fprintf(out, "  Tenant %-7s API key %s\n  %14s Console %s\n  %14[3]s Kafka login in %[5]s\n", s.tenant.Name, s.tenant.APIKey, "", web.SignInLink(serverURL, s.tenant.APIKey), s.kcatFile)
	}
	first := shops[0]
	fmt.Fprintf(out, `
Watch %[1]s's orders, with its own Kafka login:

  %[4]s -F %[2]s -C -q -u -t %[1]s.shop.public.orders -o end

and place one yourself:

  psql %[3]s -c "INSERT INTO orders (sku, quantity) VALUES ('pump', 42)"

`, first.tenant.Name, first.kcatFile, first.databaseURL, kcat)
}
