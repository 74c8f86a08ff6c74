// Package conformance holds the tests that every protocol must pass, run through the registry
// against mock servers that refuse what the providers refuse.
package conformance
