package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/headgate-cdc/headgate/client"
	"github.com/headgate-cdc/headgate/connectors"
)

// fakeAPI stands in for a Headgate server. It gives the same answer to every request.
func fakeAPI(status int, body string) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
}

func ExampleClient_Connectors() {
	server := fakeAPI(http.StatusOK, `{"items": [
		{"name": "billing", "status": {"state": "paused"}},
		{"name": "shop", "status": {"state": "streaming"}}
	]}`)
	defer server.Close()

	api := client.New(server.URL, "hg_example")
	for connector, err := range api.Connectors(context.Background(), "acme") {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(connector.Name, "is", connector.Status.State)
	}
	// Output:
	// billing is paused
	// shop is streaming
}

// If the preflight fails, the Problem has each failed check with the SQL that fixes it.
func ExampleClient_CreateConnector() {
	server := fakeAPI(http.StatusUnprocessableEntity, `{"checks": [{
		"status": "fail",
		"message": "public.views has no primary key.",
		"fix": "ALTER TABLE public.views REPLICA IDENTITY FULL;"
	}]}`)
	defer server.Close()

	api := client.New(server.URL, "hg_example")
	spec := connectors.Spec{Name: "shop", Source: connectors.Source{URL: "postgres://cdc@db.example.com/shop"}}
	_, err := api.CreateConnector(context.Background(), "acme", spec)
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		for _, check := range problem.Checks {
			fmt.Println(check.Message)
			fmt.Println(check.Fix)
		}
	}
	// Output:
	// public.views has no primary key.
	// ALTER TABLE public.views REPLICA IDENTITY FULL;
}

func ExampleStatusOf() {
	server := fakeAPI(http.StatusNotFound, `{"detail": "there is no connector shop"}`)
	defer server.Close()

	_, err := client.New(server.URL, "hg_example").Connector(context.Background(), "acme", "shop")
	if client.StatusOf(err) == http.StatusNotFound {
		fmt.Println(err)
	}
	// Output: there is no connector shop
}
