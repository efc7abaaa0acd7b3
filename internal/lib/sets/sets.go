// Package sets treats short slices as sets, and keeps their order.
package sets

import "slices"

// Without returns the elements of some that are not in others.
func Without[T comparable](some, others []T) []T {
	return slices.DeleteFunc(slices.Clone(some), func(element T) bool { return slices.Contains(others, element) })
}

// Intersection returns the elements of a that are also in b.
func Intersection[T comparable](a, b []T) []T { return Without(a, Without(a, b)) }
