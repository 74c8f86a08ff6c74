// Package bwrap is the sandbox for Linux. Bubblewrap makes the namespaces, and the worker then lays
// out the file system itself, so every version of bubblewrap gives the same sandbox at the same cost.
package bwrap
