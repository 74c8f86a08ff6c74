package cli

import (
	"cmp"

	"github.com/covey-dev/covey/clients/sdk"
)

// serverURL names the cluster that the command is for, or is empty for this machine's daemon.
func (a *app) serverURL() string { return cmp.Or(a.server, a.env.Get("COVEY_SERVER")) }

func (a *app) connectOptions() sdk.Options {
	return sdk.Options{Server: a.serverURL(), Token: a.token, Notify: func(line string) {
		select {
		case a.notify <- line:
		default:
		}
	}}
}
