// Package integration tests the built binary on the real kernel. It has tests only: start at harness_test.go, and see
// docs/development.md.
package integration
