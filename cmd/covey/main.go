// Covey is the command-line client of the Covey coding agent.
package main

import (
	"os"

	"github.com/covey-dev/covey/clients/cli"
)

func main() {
	os.Exit(cli.Main(os.Args[1:]))
}
