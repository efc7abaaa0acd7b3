// Package build holds what is known when the binary is built.
package build

// Version is Headgate's version. A release sets it with the linker's -X flag.
var Version = "0.1.0-dev"
