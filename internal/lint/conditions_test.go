// Package lint holds, as tests, the house rules that golangci-lint has no linter for.
package lint

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

// eachFile parses every Go file of the project that is not generated.
func eachFile(t *testing.T, visit func(path string, file *ast.File, positions *token.FileSet)) {
	t.Helper()
	positions := token.NewFileSet()
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		file, err := parser.ParseFile(positions, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err == nil && !ast.IsGenerated(file) {
			visit(strings.TrimPrefix(filepath.ToSlash(path), root+"/"), file, positions)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// A reader looks for a change of state on a line of its own. So the header of an if or a switch may
// declare the values that it tests, and do nothing else.
func TestNoConditionHidesAChangeOfState(t *testing.T) {
	eachFile(t, func(path string, file *ast.File, positions *token.FileSet) {
		ast.Inspect(file, func(node ast.Node) bool {
			var first ast.Stmt
			switch statement := node.(type) {
			case *ast.IfStmt:
				first = statement.Init
			case *ast.SwitchStmt:
				first = statement.Init
			}
			if assignment, ok := first.(*ast.AssignStmt); first != nil && (!ok || assignment.Tok != token.DEFINE) {
				t.Errorf("%s:%d: move the statement out of the condition", path, positions.Position(first.Pos()).Line)
			}
			return true
		})
	})
}

// Unpacking the results of one call is a single action, and so is a pair such as a swap.
func TestNoStatementAssignsManyThings(t *testing.T) {
	eachFile(t, func(path string, file *ast.File, positions *token.FileSet) {
		ast.Inspect(file, func(node ast.Node) bool {
			if assignment, ok := node.(*ast.AssignStmt); ok && len(assignment.Rhs) > 2 {
				t.Errorf("%s:%d: assign each value on a line of its own", path, positions.Position(node.Pos()).Line)
			}
			return true
		})
	})
}
