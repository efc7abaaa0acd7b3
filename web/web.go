// Package web is the console: pages for tenants and the operator, over the control plane's use cases.
//
// The server renders the pages. assets/forms.js posts their forms and acts on the answer: it goes to the page in the
// header X-Go, shows the text in X-Toast, and puts each element of the body in place of the one that has its id.
package web

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/headgate-cdc/headgate/controlplane"
)

// Root is the path under which the console is served.
const Root = "/console"

const (
	maxBodyBytes = 1 << 20

	securityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

//go:embed assets
var assets embed.FS

// assetsPath changes with the assets, so that browsers may keep them for good.
var assetsPath = func() string {
	hash := sha256.New()
	names, _ := fs.Glob(assets, "assets/*")
	for _, name := range names {
		text, _ := assets.ReadFile(name)
		hash.Write(text)
	}
	return fmt.Sprintf("%s/assets/%x/", Root, hash.Sum(nil)[:6])
}()

// routes are the pages and actions that need a session. Their paths are relative to Root.
var routes = map[string]handler{
	"GET /{$}": goHome,

	"GET /fleet":                showFleet,
	"GET /find":                 findTenant,
	"GET /onboard":              showOnboarding,
	"POST /onboard":             onboard,
	"GET /plans":                showPlans,
	"GET /new-plan":             showNewPlan,
	"POST /new-plan":            createPlan,
	"GET /plans/{plan}":         showPlan,
	"POST /plans/{plan}":        savePlan,
	"POST /plans/{plan}/delete": deletePlan,
	"GET /workers":              showWorkers,
	"GET /audit":                showAudit,
	"GET /usage.csv":            exportUsage,
	"GET /keys":                 showKeys,
	"POST /keys":                issueKey,
	"POST /keys/{id}/rotate":    rotateKey,
	"POST /keys/{id}/revoke":    revokeKey,

	"GET /t/{tenant}":                          showOverview,
	"GET /t/{tenant}/usage":                    showUsage,
	"GET /t/{tenant}/usage.csv":                exportUsage,
	"POST /t/{tenant}/topics/{topic}/delete":   deleteTopic,
	"GET /t/{tenant}/consumers":                showConsumers,
	"GET /t/{tenant}/groups":                   showGroups,
	"POST /t/{tenant}/credentials":             issueCredential,
	"POST /t/{tenant}/credentials/{id}/rotate": rotateCredential,
	"POST /t/{tenant}/credentials/{id}/revoke": revokeCredential,
	"GET /t/{tenant}/keys":                     showKeys,
	"POST /t/{tenant}/keys":                    issueKey,
	"POST /t/{tenant}/keys/{id}/rotate":        rotateKey,
	"POST /t/{tenant}/keys/{id}/revoke":        revokeKey,
	"GET /t/{tenant}/webhooks":                 showWebhooks,
	"POST /t/{tenant}/webhooks":                createWebhook,
	"POST /t/{tenant}/webhooks/{id}/test":      testWebhook,
	"POST /t/{tenant}/webhooks/{id}/delete":    deleteWebhook,
	"GET /t/{tenant}/activity":                 showActivity,
	"GET /t/{tenant}/settings":                 showSettings,
	"POST /t/{tenant}/limits":                  setLimits,
	"POST /t/{tenant}/grants":                  setGrants,
	"POST /t/{tenant}/suspend":                 suspendTenant,
	"POST /t/{tenant}/reinstate":               reinstateTenant,
	"POST /t/{tenant}/delete":                  deleteTenant,

	"GET /t/{tenant}/new":             showWizard,
	"POST /t/{tenant}/wizard/check":   checkSource,
	"POST /t/{tenant}/wizard/tables":  listTables,
	"POST /t/{tenant}/wizard/columns": listColumns,
	"POST /t/{tenant}/wizard/review":  showReview,
	"POST /t/{tenant}/wizard/plan":    refreshReview,
	"POST /t/{tenant}/wizard/start":   saveDraft,

	"GET /t/{tenant}/connectors/{connector}":                    showConnector,
	"GET /t/{tenant}/connectors/{connector}/tail":               streamTail,
	"GET /t/{tenant}/connectors/{connector}/edit":               showWizard,
	"GET /t/{tenant}/connectors/{connector}/spec":               showSpec,
	"POST /t/{tenant}/connectors/{connector}/spec":              saveSpec,
	"POST /t/{tenant}/connectors/{connector}/spec/check":        checkSpec,
	"POST /t/{tenant}/connectors/{connector}/attach":            attach,
	"POST /t/{tenant}/connectors/{connector}/pause":             pause,
	"POST /t/{tenant}/connectors/{connector}/resume":            resume,
	"POST /t/{tenant}/connectors/{connector}/copy":              requestSnapshot,
	"POST /t/{tenant}/connectors/{connector}/accept":            accept,
	"POST /t/{tenant}/connectors/{connector}/purge":             purge,
	"POST /t/{tenant}/connectors/{connector}/signal":            signalSnapshot,
	"POST /t/{tenant}/connectors/{connector}/verify":            verify,
	"GET /t/{tenant}/connectors/{connector}/verifications/{id}": showVerification,
	"POST /t/{tenant}/connectors/{connector}/delete":            deleteConnector,

	"GET /": func(*request) error { return errNoPage },
}

// Handler serves the console under Root, and redirects "/" there. It leaves every other path to rest.
func Handler(service *controlplane.Service, rest http.Handler) http.Handler {
	pages := http.NewServeMux()
	for route, handle := range routes {
		method, path, _ := strings.Cut(route, " ")
		pages.Handle(method+" "+Root+path, serve(service, signedIn(handle)))
	}
	pages.Handle("GET "+signInPath, serve(service, showSignIn))
	pages.Handle("POST "+signInPath, serve(service, signIn))
	// Signing out needs no session, since it must work after the session has ended too.
	pages.Handle("POST "+Root+"/signout", serve(service, signOut))
	pages.Handle("GET "+ssoPath, serve(service, withSSO(beginSSO)))
	pages.Handle("GET "+CallbackPath, serve(service, withSSO(finishSSO)))
	pages.HandleFunc("GET "+Root+"/assets/{version}/{name}", serveAsset)
	console := new(http.CrossOriginProtection).Handler(http.MaxBytesHandler(pages, maxBodyBytes))

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/" && r.Method == http.MethodGet:
			http.Redirect(w, r, Root+"/", http.StatusSeeOther)
		case strings.HasPrefix(r.URL.Path+"/", Root+"/"):
			w.Header().Set("Content-Security-Policy", securityPolicy)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Referrer-Policy", "same-origin")
			w.Header().Set("X-Content-Type-Options", "nosniff")
			console.ServeHTTP(w, r)
		default:
			rest.ServeHTTP(w, r)
		}
	})
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	// Under any other path, a server of another version has rendered the page, and these may not be its assets.
	if strings.HasPrefix(r.URL.Path, assetsPath) {
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, assets, path.Join("assets", path.Base(r.PathValue("name"))))
}
