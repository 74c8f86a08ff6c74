package launch

import (
	"cmp"
	"slices"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox"
	"github.com/covey-dev/covey/sandbox/egress"
	"github.com/covey-dev/covey/sandbox/enter"
	"github.com/covey-dev/covey/sandbox/policy"
)

// Policy is the boundary that a spec asks for.
func Policy(spec sandbox.Spec) policy.Policy {
	return policy.Policy{Env: config.EnvOf(spec.Agent.GetEnvironment()), Settings: spec.Settings, Project: spec.Agent.GetProject()}
}

// Orders are those that every back end gives.
func Orders(spec sandbox.Spec) enter.Orders {
	agent, rules := spec.Agent, Policy(spec)
	return enter.Orders{
		Project: agent.GetProject(), Directory: cmp.Or(agent.GetDirectory(), agent.GetProject()), Shell: agent.GetShell(),
		Env: rules.Environment(agent.GetSecretVariables()), Umask: int(agent.GetUmask()), MaxOutputBytes: rules.MaxOutputBytes(),
	}
}

// Confined gives the orders for a sandbox on a machine with so many bytes of memory. If it has a
// network of its own, its proxy comes with them.
func Confined(spec sandbox.Spec, memory int64, ownNetwork bool) (enter.Orders, *egress.Proxy) {
	orders, rules := Orders(spec), Policy(spec)
	orders.Spill = "/tmp/covey-output"
	orders.Limits = enter.Limits{Tasks: rules.MaxTasks(), MemoryBytes: rules.MaxMemoryBytes(memory)}
	dropped := slices.DeleteFunc(slices.Clone(policy.HostVariables), func(name string) bool { return slices.Contains(spec.Settings.PassEnv, name) })
	orders.Env = append(policy.Without(orders.Env, dropped...), rules.CacheVariables()...)
	if !ownNetwork {
		return orders, nil
	}
	orders.Env, orders.Proxy = egress.Environment(orders.Env), egress.Address
	return orders, egress.New(spec.Settings, rules.Env)
}
