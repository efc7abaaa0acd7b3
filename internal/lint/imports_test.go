package lint

import (
	"go/ast"
	"go/token"
	"strings"
	"testing"
)

const module = "github.com/headgate-cdc/headgate/"

// layers lists the project's folders. Code may import only from its own layer and from those that follow it.
var layers = []string{
	"integration", "examples", "cmd", "web", "controlplane", "workflows", "dataplane",
	"internal", "migrations", "client", "connectors", "tenants", "internal/lib",
}

// layerOf returns the index of the deepest folder among the layers that holds a path, or -1.
func layerOf(path string) int {
	found := -1
	for i, folder := range layers {
		holds := strings.HasPrefix(path+"/", folder+"/")
		if holds && (found < 0 || len(folder) > len(layers[found])) {
			found = i
		}
	}
	return found
}

func TestImportsRunOneWay(t *testing.T) {
	eachFile(t, func(path string, file *ast.File, _ *token.FileSet) {
		own := layerOf(path)
		if own < 0 {
			t.Errorf("%s is in none of the layers %q", path, layers)
		}
		// A test may use a higher layer to set the scene.
		if strings.HasSuffix(path, "_test.go") {
			return
		}
		for _, imported := range file.Imports {
			target, isOurs := strings.CutPrefix(strings.Trim(imported.Path.Value, `"`), module)
			if isOurs && layerOf(target) < own {
				t.Errorf("%s imports %s, which is in a higher layer", path, target)
			}
		}
	})
}
