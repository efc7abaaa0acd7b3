package demo

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/headgate-cdc/headgate/internal/localstack"
)

//go:embed mysql_shop.sql
var mysqlSchema string

// OpenMySQLShop makes the database shop and the user sample at a server's first start, and returns that user's URL.
// The server holds nothing else, so the user may do anything, such as load another schema.
// The password has only letters and digits.
func OpenMySQLShop(ctx context.Context, server *localstack.MySQL, password string) (string, error) {
	conn, err := server.Connect(ctx, "")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	url := server.URL("sample", password, "shop")

	// The grant comes last. Once it is there, the shop is complete and is left as its user has changed it.
	granted, err := conn.Execute("SELECT 1 FROM mysql.user WHERE user = 'sample' AND select_priv = 'Y'")
	if err != nil {
		return "", fmt.Errorf("look for the user: %w", err)
	}
	defer granted.Close()
	if len(granted.Values) > 0 {
		return url, nil
	}
	const createUser = "CREATE USER IF NOT EXISTS sample IDENTIFIED BY '%s'; GRANT ALL ON *.* TO sample WITH GRANT OPTION"
	return url, localstack.ExecMySQL(conn, mysqlSchema+";"+fmt.Sprintf(createUser, password))
}
