package rig

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const (
	namespace = "covey"
	bucket    = "covey"
	// S3Secret is what the hosts show the S3 server.
	S3Secret = "covey-on-loopback"
	// nobody runs PostgreSQL when the rig runs as root, which PostgreSQL refuses.
	nobody = 65534
)

// process describes a server that has a folder of its own and takes nothing from the environment.
func (r *Rig) process(name string) *Process {
	p := &Process{Name: name, Address: freeAddress(), Dir: filepath.Join(r.Root, name), Log: filepath.Join(r.Root, name+".log")}
	p.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.Dir, "AWS_EC2_METADATA_DISABLED=true"}
	r.all = append(r.all, p)
	return p
}

func (p *Process) succeeds(args ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = "/", p.env, &syscall.SysProcAttr{Credential: p.user}
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", args[0], err, output)
		}
		return nil
	}
}

func answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	}
}

func (r *Rig) startPostgres(ctx context.Context) error {
	p := r.Postgres
	if err := os.Mkdir(p.Dir, 0o700); err != nil {
		return err
	}
	if os.Getuid() == 0 {
		p.user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(p.Dir, nobody, nobody); err != nil {
			return err
		}
	}
	// All three must be of one release, whatever else PATH holds.
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	if err != nil {
		return err
	}
	bin := filepath.Dir(initdb)
	p.args = []string{filepath.Join(bin, "postgres"), "-D", p.Dir, "-h", "127.0.0.1", "-p", port(p.Address), "-k", "", "-N", "300"}
	p.probe = p.succeeds(filepath.Join(bin, "pg_isready"), "-h", "127.0.0.1", "-p", port(p.Address), "-U", "covey", "-d", "postgres")
	if err := p.succeeds(initdb, "-D", p.Dir, "-U", "covey", "--auth=trust", "--no-sync", "--no-locale", "-E", "UTF8")(ctx); err != nil {
		return err
	}
	return p.Start(ctx)
}

// Dump returns all that PostgreSQL holds of the cluster, as SQL.
func (r *Rig) Dump(ctx context.Context) ([]byte, error) {
	return exec.CommandContext(ctx, filepath.Join(filepath.Dir(r.Postgres.args[0]), "pg_dump"), r.PostgresURL()).Output()
}

// PostgresURL names the database that holds the event log.
func (r *Rig) PostgresURL() string {
	return "postgres://covey@" + r.Postgres.Address + "/postgres?sslmode=disable"
}

// startRedis runs one that keeps nothing across a restart.
func (r *Rig) startRedis(ctx context.Context) error {
	p := r.Redis
	p.args = []string{"redis-server", "--bind", "127.0.0.1", "--port", port(p.Address), "--save", "", "--dir", r.Root}
	p.probe = func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", p.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return p.Start(ctx)
}

func (r *Rig) startTemporal(ctx context.Context) error {
	p := r.Temporal
	p.args = []string{
		"temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port(p.Address), "--namespace", namespace,
		"--db-filename", filepath.Join(p.Dir, "temporal.db"), "--sqlite-pragma", "journal_mode=wal", "--sqlite-pragma", "synchronous=off",
		"--log-level", "error", "--disable-config-file",
	}
	for _, setting := range []string{
		"frontend.enableServerVersionCheck=false", "system.enableActivityEagerExecution=true",
		"history.transferProcessorMaxPollRPS=10000", "history.timerProcessorMaxPollRPS=10000",
		"matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1",
	} {
		p.args = append(p.args, "--dynamic-config-value", setting)
	}
	p.probe = p.succeeds("temporal", "operator", "namespace", "describe", "--address", p.Address, "--namespace", namespace, "--disable-config-file")
	return errors.Join(os.Mkdir(p.Dir, 0o700), p.Start(ctx))
}

// s3Credentials are the S3 server's only ones, and keep the hosts from looking for any others.
func s3Credentials() []string {
	return []string{"AWS_ACCESS_KEY_ID=covey", "AWS_SECRET_ACCESS_KEY=" + S3Secret}
}

// startS3 runs SeaweedFS.
func (r *Rig) startS3(ctx context.Context) error {
	p, master, masterGRPC := r.S3, freeAddress(), port(freeAddress())
	p.env = append(p.env, s3Credentials()...)
	p.args = []string{
		"weed", "server", "-dir=" + p.Dir, "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024", "-volume.max=64",
		"-master.port=" + port(master), "-master.port.grpc=" + masterGRPC, "-s3", "-s3.port=" + port(p.Address), "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(p.Dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(p.Dir, "s3.sock"),
	}
	for _, flag := range []string{"volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"} {
		p.args = append(p.args, "-"+flag+"="+port(freeAddress()))
	}
	p.probe = answers("http://" + p.Address + "/status")
	if err := errors.Join(os.Mkdir(p.Dir, 0o700), p.Start(ctx)); err != nil {
		return err
	}
	return p.succeeds("sh", "-c", `echo "s3.bucket.create -name $0" | weed shell -master="$1"`, bucket, master+"."+masterGRPC)(ctx)
}
