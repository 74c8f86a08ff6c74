package cluster_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	reflectionv1 "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/covey-dev/covey/clients/sdk"
	"github.com/covey-dev/covey/e2e/cluster/rig"
	s "github.com/covey-dev/covey/e2e/scripted"
	"github.com/covey-dev/covey/e2e/world"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/settings"
)

func TestEveryStoreTestPassesOnPostgreSQL(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{range .TestImports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}{{range .XTestImports}}{{$.ImportPath}} {{.}}{{"\n"}}{{end}}`, "./services/...")
	list.Dir = "../.."
	imports, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	test := exec.Command("go", "test", "-count=1", "-v")
	for line := range strings.Lines(string(imports)) {
		if pkg, imported, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasSuffix(imported, "/storetest") {
			test.Args = append(test.Args, pkg)
		}
	}
	test.Dir, test.Env = list.Dir, append(os.Environ(), "COVEY_TEST_POSTGRES="+cluster.PostgresURL())
	if output, err := test.CombinedOutput(); err != nil || bytes.Contains(output, []byte("on PostgreSQL\n")) || !bytes.Contains(output, []byte("/postgres (")) {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestOnlyAgentWorkersHoldKeysAndOnlyTheTenants(t *testing.T) {
	u := newUser(t)
	u.Config["webhook"] = object{"url": u.Model.URL + "/hook-" + world.Key}
	u.Config["sandbox"] = object{"backend": "none", "pass_env": []string{"SCRIPTED_KEY"}}
	u.must(u.Write("look.sh", "env; cat "+cluster.Internal.Key+" "+cluster.Hosts[0].Config+"; echo looked\n"))
	model.Script("keys", s.Bash("sh look.sh"))
	u.contains(u.exits(0, "run", "--auto", s.Prompt("keys")).Stdout, s.Answer("keys"))

	last := model.Requests("keys")[1]
	if got := last.Header.Get("Authorization"); got != "Bearer "+accountKey {
		t.Errorf("the provider was sent %q", got)
	}
	dump, err := cluster.Dump(u.context())
	u.must(err)
	u.contains(string(dump), fmt.Sprintf("%x", u.Repo))
	stored := string(dump) + string(last.Body)
	for _, p := range append(cluster.Roles(), cluster.Temporal) {
		stored += p.Tail(1 << 20)
	}
	for _, secret := range []string{accountKey, world.Key, cluster.Token, rig.S3Secret, "PRIVATE KEY", "internal_tls"} {
		if strings.Contains(stored, secret) || strings.Contains(stored, fmt.Sprintf("%x", secret)) {
			t.Errorf("%s reached the database, a log or the model", secret)
		}
	}
	u.contains(last.Last(), "looked")
}

func TestAGatewayKnowsTheModelsThatItCannotCall(t *testing.T) {
	u := newUser(t)
	delete(u.Vars, "COVEY_SERVER")
	u.contains(u.exits(0, "models", "--server", cluster.URL).Stdout, "slow/model")
	refusal := u.exits(1, "--server", cluster.URL, "run", "-m", "scripted/other", "hello").Stderr
	u.contains(refusal, `no model "scripted/other"; it has scripted/model, slow/model`)
	u.contains(u.exits(0, "doctor", "--server", cluster.URL).Stdout, cluster.URL)
	u.contains(u.exits(2, "run", "--server", "covey.invalid", "hello").Stderr, "must be a URL")
}

func TestRulesAreJudgedOnTheAgentsFilesAndNotTheWorkers(t *testing.T) {
	u := newUser(t)
	u.Config["permission"] = object{"edit": object{"*.lock": "deny"}}
	u.must(u.Write("deps/a.lock", "pinned\n"))
	u.must(u.Write("notes/b.txt", "old\n"))
	// The worker shares this machine's disk, on which the checkout soon has no such file.
	gate := s.NewGate()
	model.Script("rules", gate.Then(s.Bash("rm deps/*")), s.Bash("rm notes/*; ls deps notes"))
	finish := u.attach("rules")
	u.await("the job to begin", func() bool { return model.Count("rules") > 0 })
	u.must(os.RemoveAll(filepath.Join(u.Repo, "deps")))
	gate.Open()
	finish()
	if results := model.Requests("rules")[2].Results(); !strings.Contains(results[1], "a.lock") || strings.Contains(results[1], "b.txt") {
		t.Errorf("the calls gave %q", results)
	}
}

func TestAWatcherGetsDeltasThroughRedisAndEventsWithoutIt(t *testing.T) {
	u := newUser(t)
	client, err := cluster.Connect(u.context())
	u.must(err)
	defer client.Close()
	for _, job := range []string{"live", "polled"} {
		if job == "polled" {
			cluster.Redis.Kill()
		}
		gate := s.NewGate()
		model.Script(job, gate.Then(s.Reply{Text: strings.Repeat("word ", 50), Pace: 40 * time.Millisecond}))
		id := strings.TrimSpace(u.exits(0, "run", "--detach", s.Prompt(job)).Stdout)
		deltas := 0
		u.must(client.Follow(u.context(), &coveyv1.WatchRequest{SessionId: id, Deltas: true}, nil, func(batch *coveyv1.WatchResponse) bool {
			gate.Open()
			deltas += len(batch.GetDeltas())
			return !slices.ContainsFunc(batch.GetSessions(), func(session *coveyv1.Session) bool { return !sdk.Open(session) })
		}))
		if deltas > 0 != (job == "live") {
			t.Errorf("the %s job gave %d deltas", job, deltas)
		}
	}
}

func TestAllWorkersShareAProvidersRate(t *testing.T) {
	u := newUser(t)
	const children = 16
	var mu sync.Mutex
	var arrivals []time.Time
	var tasks []s.Reply
	for i := range children {
		job := fmt.Sprint("rated-", i)
		tasks = append(tasks, s.Task(job).With("subagent_type", "explore"))
		model.Script(job, s.Func(func(context.Context, *s.Request) s.Reply {
			mu.Lock()
			defer mu.Unlock()
			arrivals = append(arrivals, time.Now())
			return s.Say("seen")
		}))
	}
	model.Script("rated", s.All(tasks...))
	u.Config["max_subagents"] = children
	u.exits(0, "run", "-m", "slow/model", s.Prompt("rated"))
	// Two workers that each kept to the rate would take half as long.
	if took, least := arrivals[children-1].Sub(arrivals[0]), (children-3)*time.Minute/slowRate; took < least {
		t.Errorf("%d requests came within %v, and the rate allows them no sooner than %v", children, took, least)
	}
}

func TestAHostAdmitsOnlyTheClustersCertificate(t *testing.T) {
	u := newUser(t)
	stranger, err := rig.Certificate(filepath.Join(u.Root, "stranger"))
	u.must(err)
	stranger.CA = cluster.Internal.CA
	for name, files := range map[string]settings.TLS{"own": cluster.Internal, "no": {CA: cluster.Internal.CA}, "a stranger's": stranger} {
		mutual, err := files.Mutual()
		u.must(err)
		conn, err := grpc.NewClient(cluster.Hosts[0].Address, grpc.WithTransportCredentials(credentials.NewTLS(mutual)))
		u.must(err)
		if _, err = healthv1.NewHealthClient(conn).Check(u.context(), &healthv1.HealthCheckRequest{}); (err == nil) != (name == "own") {
			t.Errorf("with %s certificate: %v", name, err)
		}
		conn.Close()
	}
}

func TestAGatewayServesHealthAndReflection(t *testing.T) {
	u := newUser(t)
	conn, err := grpc.NewClient(cluster.Gateways[1].Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	u.must(err)
	defer conn.Close()
	const service = "covey.v1.CoveyService"
	health, err := healthv1.NewHealthClient(conn).Check(u.context(), &healthv1.HealthCheckRequest{Service: service})
	if health.GetStatus() != healthv1.HealthCheckResponse_SERVING {
		t.Errorf("health: %v, %v", health, err)
	}
	stream, err := reflectionv1.NewServerReflectionClient(conn).ServerReflectionInfo(
		metadata.AppendToOutgoingContext(u.context(), "authorization", "Bearer "+cluster.Token))
	u.must(err)
	u.must(stream.Send(&reflectionv1.ServerReflectionRequest{MessageRequest: &reflectionv1.ServerReflectionRequest_ListServices{}}))
	listed, err := stream.Recv()
	u.must(err)
	u.contains(listed.String(), service)
}

// The development server has no TLS, so a stand-in that demands a certificate takes the first call.
func TestTemporalIsShownTheCertificateAndTheAPIKey(t *testing.T) {
	u := newUser(t)
	mutual, err := cluster.Internal.Mutual()
	u.must(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	seen := make(chan metadata.MD, 100)
	server := grpc.NewServer(grpc.Creds(credentials.NewTLS(mutual)), grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		md, _ := metadata.FromIncomingContext(stream.Context())
		seen <- md
		return status.Error(codes.PermissionDenied, "only a stand-in")
	}))
	go server.Serve(listener) //nolint:errcheck // it ends at Stop
	defer server.Stop()

	var cfg object
	text, err := os.ReadFile(cluster.Workers[0].Config)
	u.must(err)
	u.must(json.Unmarshal(text, &cfg))
	cfg["ops"], cfg["temporal"] = object{"listen": "127.0.0.1:0"}, object{
		"address": listener.Addr().String(), "namespace": "ours", "api_key": "{env:KEY}", "tls": cluster.Internal,
	}
	text, err = json.Marshal(cfg)
	u.must(err)
	u.must(u.Write("cluster.json", string(text)))
	worker := exec.Command(filepath.Join(u.Bin, "coveyd"), "worker", "--config", filepath.Join(u.Repo, "cluster.json"))
	worker.Env = []string{"KEY=temporal-key", "ACCOUNT_KEY=unused"}
	u.must(worker.Start())
	defer worker.Wait()         //nolint:errcheck // it is killed
	defer worker.Process.Kill() //nolint:errcheck // it may have ended
	select {
	case md := <-seen:
		u.contains(fmt.Sprint(md.Get("authorization")), "Bearer temporal-key")
	case <-u.context().Done():
		t.Fatal("the worker never called")
	}
}
