// Package job holds what a root session and its subagents take from their caller.
package job

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/internal/permission"
	"github.com/covey-dev/covey/internal/provider/registry"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// Job is a caller, decoded. It holds secrets, and never changes.
type Job struct {
	Caller *coveyv1.Caller
	Config *config.Config
	Env    config.Env
	Agents agent.Set

	languageServers func() []string
	secretVariables func() []string
	sandboxSettings []byte
}

// New decodes a caller.
func New(caller *coveyv1.Caller) (*Job, error) {
	cfg := &config.Config{}
	if err := json.Unmarshal(caller.GetConfig(), cfg); err != nil {
		return nil, fmt.Errorf("the caller's configuration is missing or not valid: %w", err)
	}
	if !filepath.IsAbs(cfg.Project) || !filepath.IsAbs(caller.GetDirectory()) {
		return nil, errors.New("the caller's project and directory must be absolute paths")
	}
	settings, err := json.Marshal(cfg.Sandbox)
	return &Job{
		Caller: caller, Config: cfg, Env: config.EnvOf(caller.GetEnvironment()), Agents: agent.Load(cfg),
		secretVariables: sync.OnceValue(func() []string { return registry.SecretVariables(cfg) }),
		sandboxSettings: settings, languageServers: sync.OnceValue(func() []string { return findLanguageServers(cfg, caller) }),
	}, err
}

// Bare stands in for a lost caller. It is enough to cancel a session, and for nothing else.
func Bare(session *coveyv1.Session) (*Job, error) {
	cfg, err := json.Marshal(config.Config{Project: session.GetProject(), Snapshot: true})
	if err != nil {
		return nil, err
	}
	return New(&coveyv1.Caller{Directory: session.GetDirectory(), Config: cfg})
}

// Policy returns the rules for an agent. A subagent never gets past what the user denies.
func (j *Job) Policy(a *agent.Agent, session *coveyv1.Session) permission.Policy {
	policy := permission.Policy{Rules: a.Permission}
	if session.GetParentId() != "" {
		policy.Ceiling = j.Config.Permission
	}
	return policy
}

// Sandbox describes the sandbox of an agent that works on this assignment.
func (j *Job) Sandbox(a *agent.Agent, session *coveyv1.Session, assignment *coveyv1.Prompted, epoch int64) *hostv1.Sandbox {
	sandbox := &hostv1.Sandbox{
		Id: session.GetId(), RootId: session.GetRootId(), Epoch: epoch, Project: session.GetProject(), Directory: session.GetDirectory(),
		ViewId: assignment.GetViewId(), ReadOnly: a.ReadOnly || assignment.GetReadOnly(),
		RootAgent:   session.GetParentId() == "" && !a.ReadOnly,
		Environment: j.Caller.GetEnvironment(), SecretVariables: j.secretVariables(), Umask: j.Caller.GetUmask(),
		ReadRules: j.Policy(a, session).ReadRules(), Settings: j.sandboxSettings,
		Shell: j.Config.Shell, NoSnapshots: !j.Config.Snapshot,
	}
	if a.Name == agent.Plan && session.GetParentId() == "" {
		sandbox.Writable = []string{filepath.Join(session.GetProject(), agent.PlansFolder)}
	}
	return sandbox
}
