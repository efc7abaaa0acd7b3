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

// unboundedFunctions can make a result of any size from small arguments.
var unboundedFunctions = []string{"replace", "join", "format", "repeat"}

// checkGrowth refuses an expression that could take any amount of memory or time before the cost limit stops it.
// CEL counts the cost of a call only once the call has returned.
func checkGrowth(tree *cel.Ast) error {
	const maxLoops = 2
	var err error
	loops := 0
	ast.PostOrderVisit(tree.NativeRep().Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loops++
			if loops > maxLoops {
				err = errors.New("use at most two of all, exists, map and filter")
			}
		case ast.CallKind:
			name := e.AsCall().FunctionName()
			if slices.Contains(unboundedFunctions, name) {
				err = fmt.Errorf("do without %s, whose result has no bound", name)
			}
		}
	}))
	return err
}

// costBySize charges every call for the size of its arguments and result.
// CEL's own estimate does not, where types are known only at run time.
type costBySize struct{}

// CallCost implements interpreter.ActualCostEstimator.
func (costBySize) CallCost(_, _ string, arguments []ref.Val, result ref.Val) *uint64 {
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
