package gateway

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/internal/agent"
	"github.com/covey-dev/covey/internal/config"
	hostv1 "github.com/covey-dev/covey/proto/covey/host/v1"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/sandbox/policy"
	"github.com/covey-dev/covey/workers/gate"
	"github.com/covey-dev/covey/workers/job"
	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/process"
)

const (
	maxListedFiles = 500_000
	maxListedBytes = 48 << 20
	maxFileBytes   = 20 << 20
)

// DescribeProject implements the API.
func (g *Gateway) DescribeProject(ctx context.Context, req *coveyv1.DescribeProjectRequest) (*coveyv1.DescribeProjectResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	response := &coveyv1.DescribeProjectResponse{DefaultAgent: cmp.Or(j.Config.DefaultAgent, agent.Build)}
	for _, name := range slices.Sorted(maps.Keys(j.Agents)) {
		_, notPrimary := j.Agents.Primary(name)
		_, notSubagent := j.Agents.Subagent(name)
		if a := j.Agents[name]; !a.Hidden && (notPrimary == nil || notSubagent == nil) {
			response.Agents = append(response.Agents, &coveyv1.Agent{
				Name: name, Description: a.Description, Color: a.Color, Model: a.Model, Primary: notPrimary == nil, Subagent: notSubagent == nil,
			})
		}
	}
	place := &coveyv1.Session{Project: j.Config.Project, Directory: j.Caller.GetDirectory(), Tenant: tenant(ctx)}
	prepared, err := g.Host.Prepare(ctx, &hostv1.PrepareRequest{Sandbox: j.Sandbox(j.Agents[agent.Build], place, nil, 0)})
	response.Unconfined = prepared.GetUnconfined()
	return response, err
}

// ListFiles implements the API.
func (g *Gateway) ListFiles(ctx context.Context, req *coveyv1.ListFilesRequest) (*coveyv1.ListFilesResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	program, err := process.Find(j.Env, "rg")
	if err != nil {
		return nil, notNow("listing files needs ripgrep: %v", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, "--no-config", "--files", "--null", "--hidden", "--no-require-git", "--glob=!.git")
	cmd.Dir, cmd.Env = j.Caller.GetDirectory(), j.Env
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	response := &coveyv1.ListFilesResponse{}
	for names := bufio.NewReader(io.LimitReader(out, maxListedBytes)); len(response.Paths) < maxListedFiles; {
		name, err := names.ReadString(0)
		if err != nil {
			break
		} else if utf8.ValidString(name) {
			response.Paths = append(response.Paths, name[:len(name)-1])
		}
	}
	cancel()
	_ = cmd.Wait() // An empty folder and one that cannot be read both make rg fail; what it listed stands.
	return response, nil
}

// ReadFile implements the API.
func (g *Gateway) ReadFile(ctx context.Context, req *coveyv1.ReadFileRequest) (*coveyv1.ReadFileResponse, error) {
	j, err := decodeCaller(req.GetCaller())
	if err != nil {
		return nil, err
	}
	a, err := j.Agents.Primary(cmp.Or(req.GetAgent(), j.Config.DefaultAgent, agent.Build))
	if err != nil {
		return nil, invalid("%v", err)
	}
	decision, err := judgeRead(ctx, j, a, req.GetPath())
	if err != nil {
		return nil, err
	} else if decision.Action == config.Deny {
		return nil, status.Errorf(codes.PermissionDenied, "cannot attach %s: %s", req.GetPath(), decision.Reason)
	}
	real := decision.Paths[0]
	if stat, err := os.Lstat(real); err != nil || !stat.Mode().IsRegular() {
		return nil, status.Errorf(codes.NotFound, "%s is not a file", req.GetPath())
	}
	if guard := guardOf(real, decision.Ask); decision.Action == config.Ask && guard != req.GetAccepted() {
		return &coveyv1.ReadFileResponse{Guard: guard}, nil
	}
	file, err := os.OpenFile(real, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, status.Errorf(codes.PermissionDenied, "cannot attach a file: %v", err)
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(content) > maxFileBytes {
		return nil, invalid("cannot attach %s: it is over the limit of %d MB", req.GetPath(), maxFileBytes>>20)
	}
	return &coveyv1.ReadFileResponse{Content: content}, err
}

// judgeRead puts to the gate the call by which the agent would read the file itself.
func judgeRead(ctx context.Context, j *job.Job, a *agent.Agent, path string) (gate.Decision, error) {
	arguments, err := json.Marshal(tools.ReadArgs{FilePath: path})
	if err != nil {
		return gate.Decision{}, err
	}
	return gate.Judge(ctx, gate.Call{Tool: tools.ReadFile, Arguments: string(arguments)}, gate.Scene{
		Project: j.Config.Project, Directory: j.Caller.GetDirectory(), Home: j.Env.Home(),
		Policy: j.Policy(a, nil), Env: j.Env, Sandbox: j.Config.Sandbox,
		Resolve: func(_ context.Context, paths []string) (real []string, _ error) {
			for _, path := range paths {
				real = append(real, policy.Real(path))
			}
			return real, nil
		},
	})
}

func guardOf(path string, ask *coveyv1.Ask) string {
	var rules []string
	for _, need := range ask.GetNeeds() {
		rules = append(rules, cmp.Or(need.GetRule(), need.GetPermission()))
	}
	return strings.ToValidUTF8(path, "\uFFFD") + " is guarded by " + strings.Join(rules, ", ")
}
