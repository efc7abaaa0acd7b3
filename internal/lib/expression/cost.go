package expression

import (
	"errors"
	"fmt"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// checkGrowth refuses what could take any amount of memory or time within one call, whose cost CEL counts only afterwards.
func checkGrowth(tree *cel.Ast) (err error) {
	const mostLoops = 2
	loops := 0
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			if loops++; loops > mostLoops {
				err = errors.New("use at most two of all, exists, map and filter")
			}
		case ast.CallKind:
			if name := e.AsCall().FunctionName(); slices.Contains([]string{"replace", "join", "format", "repeat"}, name) {
				err = fmt.Errorf("do without %s, whose result has no bound", name)
			}
		}
	}))
	return err
}

// bySize charges every call for what it has read and made. CEL does not where types are known only at run time.
type bySize struct{}

func (bySize) CallCost(_, _ string, arguments []ref.Val, result ref.Val) *uint64 {
	size := sizeOf(result)
	for _, argument := range arguments {
		size += sizeOf(argument)
	}
	return new(1 + size/1000)
}

func sizeOf(value ref.Val) uint64 {
	switch value := value.(type) {
	case types.String:
		return uint64(len(value))
	case traits.Sizer:
		size, _ := value.Size().(types.Int)
		return uint64(size)
	}
	return 0
}
