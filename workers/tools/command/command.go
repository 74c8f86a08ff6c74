// Package command implements bash and bash_job.
package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/covey-dev/covey/workers/tools"
	"github.com/covey-dev/covey/workers/tools/workspace"
)

const (
	defaultTimeout = 2 * time.Minute
	// maxJobs bounds the background jobs that are kept, ended ones included.
	maxJobs = 32
	// A command waited if it took at least minWait and computed for under a tenth of its time.
	minWait = time.Second
)

// Runner runs one agent's commands. Its zero value is ready, and it is safe for concurrent use.
type Runner struct {
	mu   sync.Mutex
	jobs map[string]*run
}

// Bash runs a command. If ctx ends first, so does every process of a command in the foreground.
func (r *Runner) Bash(ctx context.Context, call *workspace.Call, args tools.BashArgs) (workspace.Result, error) {
	timeout := time.Duration(args.Timeout) * time.Millisecond
	if args.Background {
		return r.startJob(call, args, timeout)
	}
	command, err := start(call, args, cmp.Or(timeout, defaultTimeout))
	if err != nil {
		return workspace.Result{}, err
	}
	command.follow(ctx, call.Live)
	if ctx.Err() != nil || command.stopped.Load() != nil {
		command.stop("cancelled")
	}
	<-command.done
	result, status := command.outcome()
	if !result.Failed {
		status = ""
	}
	result.Output = report(command.takeOutput(call), "(no output)", status)
	state, took := command.family.State(), time.Since(command.began)
	result.Waited = command.stopped.Load() == nil && took >= minWait && state.UserTime()+state.SystemTime() < took/10
	return result, nil
}

// outcome says how a command ended.
func (r *run) outcome() (result workspace.Result, status string) {
	wait, _ := r.family.State().Sys().(syscall.WaitStatus)
	code := wait.ExitStatus()
	if wait.Signaled() {
		code = 128 + int(wait.Signal())
	}
	status = fmt.Sprintf("exit status %d", code)
	reason := r.stopped.Load()
	switch {
	case reason != nil:
		status = *reason
	case code == 128+int(syscall.SIGKILL):
		status += ": killed, perhaps for going over the sandbox's limit on memory or processes"
	case wait.Signaled():
		status += ": " + wait.Signal().String()
	}
	return workspace.Result{ExitCode: new(int32(code)), Failed: code != 0 || reason != nil}, status
}

func report(text, ifEmpty, status string) string {
	text = cmp.Or(text, ifEmpty)
	if status == "" {
		return text
	}
	return strings.TrimSuffix(text, "\n") + "\n[" + status + "]"
}

func (r *Runner) startJob(call *workspace.Call, args tools.BashArgs, timeout time.Duration) (workspace.Result, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.jobs) >= maxJobs && !r.forgetOldestEnded() {
		return workspace.Result{}, fmt.Errorf("%d background jobs are running: stop one first", maxJobs)
	}
	job, err := start(call, args, timeout)
	if err != nil {
		return workspace.Result{}, err
	}
	if r.jobs == nil {
		r.jobs = map[string]*run{}
	}
	// A random id cannot be mistaken for that of a job in a sandbox that has since been replaced.
	id := "job-" + strings.ToLower(rand.Text()[:6])
	r.jobs[id] = job
	return workspace.Result{Output: "Started " + id + " in the background."}, nil
}

func (r *Runner) forgetOldestEnded() bool {
	var oldest string
	for id, job := range r.jobs {
		if job.ended() && (oldest == "" || job.began.Before(r.jobs[oldest].began)) {
			oldest = id
		}
	}
	delete(r.jobs, oldest)
	return oldest != ""
}

// Job reports a background job's state and what it has printed since the last report.
func (r *Runner) Job(ctx context.Context, call *workspace.Call, args tools.BashJobArgs) (workspace.Result, error) {
	job, err := r.find(args.ID)
	if err != nil {
		return workspace.Result{}, err
	}
	wasRunning := !job.ended()
	waiting, cancel := context.WithTimeout(ctx, time.Duration(args.Wait)*time.Millisecond)
	defer cancel()
	if job.follow(waiting, call.Live); ctx.Err() != nil {
		return workspace.Result{}, ctx.Err()
	}
	if args.Stop {
		job.stop("stopped")
		<-job.done
	}
	result, status := workspace.Result{}, "still running"
	if job.ended() {
		result, status = job.outcome()
	}
	result.Output = report(job.takeOutput(call), "(no new output)", status)
	result.Failed = result.Failed && !args.Stop
	result.Waited = wasRunning && !args.Stop
	return result, nil
}

func (r *Runner) find(id string) (*run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if job := r.jobs[id]; job != nil {
		return job, nil
	}
	known := cmp.Or(strings.Join(slices.Sorted(maps.Keys(r.jobs)), ", "), "none")
	return nil, fmt.Errorf("there is no job %q (jobs end when their sandbox does); known jobs: %s", id, known)
}
