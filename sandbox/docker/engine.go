package docker

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/covey-dev/covey/internal/config"
	"github.com/covey-dev/covey/sandbox/container"
	"github.com/covey-dev/covey/sandbox/enter"
)

// engine is the Docker API on a local socket. Paths carry no version, so the engine uses its own:
// new engines refuse the old versions that are all that podman knows.
type engine struct {
	container.API
	socket string
}

func findEngine(env config.Env) (engine, error) {
	run := env.Get("XDG_RUNTIME_DIR")
	sockets := []string{
		env.Home() + "/.docker/run/docker.sock", env.Home() + "/.orbstack/run/docker.sock", env.Home() + "/.colima/default/docker.sock",
		env.Home() + "/.rd/docker.sock", run + "/docker.sock", "/var/run/docker.sock", run + "/podman/podman.sock",
	}
	if address := env.Get("DOCKER_HOST"); address != "" {
		socket, local := strings.CutPrefix(address, "unix://")
		if !local {
			return engine{}, errors.New("DOCKER_HOST must be a unix:// address, since the engine mounts this machine's files")
		}
		sockets = []string{socket}
	}
	for _, socket := range sockets {
		if _, err := os.Stat(socket); err == nil {
			e := engine{socket: socket}
			dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return e.dial(ctx) }
			e.API = container.API{Base: "http://engine", Client: &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}}
			return e, nil
		}
	}
	return engine{}, errors.New("no Docker engine is running: start one, or set DOCKER_HOST to its socket")
}

func (e engine) dial(ctx context.Context) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", e.socket)
}

// attach connects to a container's standard streams.
func (e engine) attach(ctx context.Context, name string, stderr io.Writer) (io.ReadWriteCloser, error) {
	conn, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	fmt.Fprintf(conn, "POST /containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1 HTTP/1.1\r\n"+
		"Host: engine\r\nConnection: Upgrade\r\nUpgrade: tcp\r\nContent-Length: 0\r\n\r\n", name)
	frames := bufio.NewReader(conn)
	response, err := http.ReadResponse(frames, nil) //nolint:bodyclose // The connection goes on.
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = errors.New(response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("attach to the container: %w", err)
	}
	return &attachment{WriteCloser: conn, frames: frames, stderr: stderr}, nil
}

// attachment reads standard output from frames that each begin with a stream's number and a length.
type attachment struct {
	io.WriteCloser
	frames io.Reader
	stderr io.Writer
	left   int64
}

func (a *attachment) Read(p []byte) (int, error) {
	for a.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(a.frames, header[:]); err != nil {
			return 0, err
		}
		size := int64(binary.BigEndian.Uint32(header[4:]))
		if header[0] == 1 {
			a.left = size
		} else if _, err := io.CopyN(a.stderr, a.frames, size); err != nil {
			return 0, err
		}
	}
	n, err := a.frames.Read(p[:min(int64(len(p)), a.left)])
	a.left -= int64(n)
	return n, err
}

// pull leaves logins and their helpers to the engine's own client, which runs outside any sandbox.
func (e engine) pull(ctx context.Context, image string, env config.Env) error {
	command := exec.CommandContext(ctx, "docker", "--host", "unix://"+e.socket, "pull", "--quiet", "--", image)
	if command.Err != nil {
		command = exec.CommandContext(ctx, "podman", "--url", "unix://"+e.socket, "pull", "--quiet", "--", image)
	}
	var complaint enter.Complaint
	command.Env, command.Stderr = append([]string{}, env...), &complaint
	if err := command.Run(); err != nil {
		return fmt.Errorf("pull the image %q with docker or podman: %s", image, cmp.Or(complaint.String(), err.Error()))
	}
	return nil
}

// remove returns when the container's processes are gone.
func (e engine) remove(name string) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// Removing alone would give podman's containers ten seconds. It fails if the container has exited.
	_ = e.Call(ctx, http.MethodPost, "/containers/"+name+"/kill", nil, nil)
	if err := e.Call(ctx, http.MethodDelete, "/containers/"+name+"?force=1&v=1", nil, nil); err != nil && !container.Missing(err) {
		return fmt.Errorf("remove the container %s: %w", name, err)
	}
	return nil
}
