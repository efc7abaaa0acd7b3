// Package expression runs a tenant's CEL on a record, at a bounded cost.
package expression

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"github.com/tidwall/gjson"
)

const (
	maxLength = 2048
	// MaxCost is in CEL's units, of which a comparison takes one.
	MaxCost = 10_000
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("key", cel.DynType),
		cel.Variable("value", cel.DynType),
		cel.Variable("topic", cel.StringType),
		cel.Variable("headers", cel.MapType(cel.StringType, cel.StringType)),
		ext.Strings(),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxLength),
		cel.ParserRecursionLimit(32),
	)
})

// Expression is compiled CEL. It is safe for concurrent use.
type Expression struct{ program cel.Program }

// Condition compiles an expression that gives true or false.
func Condition(text string) (Expression, error) { return compile(text, cel.BoolType) }

// Text compiles an expression that gives a string.
func Text(text string) (Expression, error) { return compile(text, cel.StringType) }

func compile(text string, result *cel.Type) (Expression, error) {
	env, err := environment()
	if err != nil {
		return Expression{}, fmt.Errorf("set up CEL: %w", err)
	}
	tree, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return Expression{}, fmt.Errorf(
			"write up to %d characters of CEL over key, value, topic and headers (at column %d: %.200s)",
			maxLength, first.Location.Column()+1, first.Message)
	}
	output := tree.OutputType()
	if !output.IsExactType(result) && !output.IsExactType(cel.DynType) {
		return Expression{}, fmt.Errorf("have it give a %s, not a %s", result, output)
	}
	if err := checkGrowth(tree); err != nil {
		return Expression{}, err
	}
	program, err := env.Program(tree,
		cel.CostTracking(costBySize{}), cel.CostLimit(MaxCost), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return Expression{}, err
	}
	return Expression{program: program}, nil
}

// Record is what an expression sees. Key and Value are JSON, or empty for null.
type Record struct {
	Key, Value, Topic string
	Headers           func() map[string]string
}

// These errors replace CEL's own, which can quote the record.
var (
	errCost    = fmt.Errorf("costs more than %d steps", MaxCost)
	errMissing = errors.New("reads a field that is missing or null, as value.after is in a delete")
	errType    = errors.New("meets a value of a type that it cannot work with")
)

func (e Expression) run(r Record) (ref.Val, error) {
	// CEL calls each function only if the expression uses that variable.
	result, _, err := e.program.Eval(map[string]any{
		"topic":   r.Topic,
		"headers": func() any { return r.Headers() },
		"key":     func() any { return native(gjson.Parse(r.Key)) },
		"value":   func() any { return native(gjson.Parse(r.Value)) },
	})
	if err == nil {
		return result, nil
	}
	cancelled, _ := errors.AsType[interpreter.EvalCancelledError](err)
	switch {
	case cancelled.Cause == interpreter.CostLimitExceeded:
		return nil, errCost
	case strings.HasPrefix(err.Error(), "no such key"): // CEL exports no type for this error.
		return nil, errMissing
	default:
		return nil, errType
	}
}

// Holds evaluates an expression that Condition has compiled.
func (e Expression) Holds(r Record) (bool, error) {
	result, err := e.run(r)
	if err != nil {
		return false, err
	}
	holds, isBool := result.(types.Bool)
	if !isBool {
		return false, errType
	}
	return bool(holds), nil
}

// Gives evaluates an expression that Text has compiled. It returns "" for null.
func (e Expression) Gives(r Record) (string, error) {
	result, err := e.run(r)
	if err != nil {
		return "", err
	}
	text, isString := result.(types.String)
	if !isString && result != types.NullValue {
		return "", errType
	}
	return string(text), nil
}

// native converts JSON to the Go values that CEL takes. Unlike gjson's Value, it keeps every digit of an integer.
func native(v gjson.Result) any {
	switch {
	case v.IsObject():
		members := map[string]any{}
		for name, member := range v.ForEach {
			members[name.Str] = native(member)
		}
		return members
	case v.IsArray():
		elements := []any{}
		for _, element := range v.ForEach {
			elements = append(elements, native(element))
		}
		return elements
	case v.Type == gjson.Null:
		return types.NullValue
	}
	if n, err := strconv.ParseInt(v.Raw, 10, 64); err == nil {
		return n
	}
	if n, err := strconv.ParseUint(v.Raw, 10, 64); err == nil {
		return n
	}
	return v.Value()
}
