package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
)

// app is what the commands share: the process's surroundings, and the connection to the daemon.
type app struct {
	env            config.Env
	stdin          io.Reader
	stdout, stderr io.Writer
	// dir is the value of --dir.
	dir string
	// server is the value of --server.
	server string

	connecting chan struct{} // closed once client or connectErr is set
	client     *sdk.Client
	connectErr error
	// notify takes the SDK's lines for the user while a job is drawn.
	notify chan string
}

// startConnecting lets the daemon start while the command does other work.
func (a *app) startConnecting(ctx context.Context) {
	if a.connecting != nil {
		return
	}
	a.connecting, a.notify = make(chan struct{}), make(chan string, 1)
	go func() {
		defer close(a.connecting)
		a.client, a.connectErr = sdk.Connect(ctx, a.env, a.connectOptions())
	}()
}

// connect returns the client, starting the daemon if need be.
func (a *app) connect(ctx context.Context) (*sdk.Client, error) {
	a.startConnecting(ctx)
	for {
		select {
		case line := <-a.notify:
			a.note("%s", line)
		case <-a.connecting:
			return a.client, a.connectErr
		}
	}
}

func (a *app) close() {
	select {
	case <-a.connecting:
		if a.client != nil {
			a.client.Close()
		}
	default:
	}
}

// workDir is the folder that the command acts in: absolute, with links resolved.
func (a *app) workDir() (string, error) {
	dir, err := filepath.Abs(a.dir)
	if err != nil {
		return "", fmt.Errorf("cannot find the working folder: %w", err)
	}
	if err := checkFolder(dir); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

func checkFolder(dir string) error {
	stat, err := os.Stat(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("the folder %s does not exist", dir)
	case err == nil && !stat.IsDir():
		return fmt.Errorf("%s is not a folder", dir)
	}
	return err
}

// project is the checkout around the working folder.
func (a *app) project() (string, error) {
	dir, err := a.workDir()
	if err != nil {
		return "", err
	}
	project, _, err := config.FindProject(dir)
	return project, err
}

// loadConfig reads the configuration of a folder and shows its warnings.
func (a *app) loadConfig(dir string) (*config.Config, error) {
	cfg, err := config.Load(dir, a.env)
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		a.note("warning: %s", warning)
	}
	return cfg, nil
}

// caller is what a job takes from this command. A session keeps its own folder, and so that folder's
// rules, wherever it is continued from; with no session, the folder is the working one.
func (a *app) caller(session *coveyv1.Session) (*coveyv1.Caller, error) {
	dir, err := a.workDir()
	if session != nil {
		dir, err = session.GetDirectory(), checkFolder(session.GetDirectory())
		if err != nil && a.serverURL() != "" {
			return &coveyv1.Caller{}, nil // It began elsewhere, and the server has its configuration.
		}
	}
	if err != nil {
		return nil, err
	}
	cfg, err := a.loadConfig(dir)
	if err != nil {
		return nil, err
	}
	return sdk.NewCaller(dir, a.env, cfg)
}

// connectInProject is connect and project.
func (a *app) connectInProject(ctx context.Context) (*sdk.Client, string, error) {
	a.startConnecting(ctx)
	project, err := a.project()
	if err != nil {
		return nil, "", err
	}
	client, err := a.connect(ctx)
	return client, project, err
}
