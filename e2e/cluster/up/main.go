// Up runs a cluster on this machine until it is interrupted. Its agent workers get the providers
// whose keys are in the environment, or the accounts of the file named by -settings.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/covey-dev/covey/e2e/cluster/rig"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/config/named"
	"github.com/covey-dev/covey/services/settings"
)

func main() {
	bin := flag.String("bin", "bin", "the `folder` of Covey's binaries")
	file := flag.String("settings", "", "a JSON `file` with sections of the cluster's configuration, such as accounts")
	flag.Parse()
	if err := run(*bin, *file); err != nil {
		fmt.Fprintln(os.Stderr, "cluster:", err)
		os.Exit(1)
	}
}

func run(bin, file string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options := rig.Options{Bin: bin, WorkerEnv: os.Environ(), Settings: map[string]any{
		"accounts": map[string]any{settings.AnyTenant: accountFromEnvironment()},
		"sandbox":  map[string]any{"environment": map[string]string{"PATH": os.Getenv("PATH")}},
	}}
	if file != "" {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		} else if err := json.Unmarshal(text, &options.Settings); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	starting, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	cluster, err := rig.Start(starting, options)
	defer func() { err = errors.Join(err, cluster.Close()) }()
	if err != nil {
		return err
	}
	fmt.Printf("The cluster is up, with its logs in %s. Its databases have no passwords, so any user of this machine can reach them.\n\n"+
		"    export COVEY_SERVER=%s COVEY_TOKEN=%s\n    covey run 'PROMPT'\n\nCtrl-C stops it and deletes its state.\n", cluster.Root, cluster.URL, cluster.Token)
	<-ctx.Done()
	return nil
}

// accountFromEnvironment takes each provider's own variable, and none that is held for other reasons.
func accountFromEnvironment() settings.Account {
	account := settings.Account{Providers: map[string]config.Provider{}, Env: map[string]string{}}
	for _, provider := range named.Providers {
		for _, variable := range provider.Keys {
			if os.Getenv(variable) != "" && strings.HasSuffix(variable, "_API_KEY") && variable != "GOOGLE_API_KEY" {
				account.Providers[provider.ID], account.Env[variable] = config.Provider{}, "{env:"+variable+"}"
			}
		}
	}
	return account
}
