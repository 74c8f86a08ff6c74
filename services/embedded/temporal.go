// Package embedded runs Temporal's own server inside the process, for one machine.
//
// Its database is scratch: upstream has no migrations for SQLite, and the event log can restart
// every open job, so each start begins with an empty one and nothing is ever synced.
package embedded

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/log"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	sqliteplugin "go.temporal.io/server/common/persistence/sql/sqlplugin/sqlite"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/schema/sqlite"
	"go.temporal.io/server/temporal"
	"google.golang.org/protobuf/types/known/durationpb"
)

// Namespace is the only one that the server has.
const Namespace = "covey"

const (
	clusterName = "local"
	// retention is how long a closed run's history takes up disk.
	retention = time.Minute
)

// Server is a running Temporal. It listens on loopback, and admits only the holder of TLS.
type Server struct {
	temporal.Server
	Address string
	TLS     *tls.Config
}

// Start empties dir, which only the caller may be using, and starts a server there.
func Start(dir string, logger log.Logger) (*Server, error) {
	if err := os.RemoveAll(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	database := &config.SQL{
		PluginName: sqliteplugin.PluginName, DatabaseName: (&url.URL{Path: filepath.Join(dir, "temporal.db")}).EscapedPath(),
		ConnectAttributes: map[string]string{
			"mode": "rwc", "journal_mode": "memory", "synchronous": "off", "locking_mode": "exclusive", "cache_size": "-8192",
		},
	}
	if err := prepare(database); err != nil {
		return nil, fmt.Errorf("set up Temporal's database: %w", err)
	}
	credentials, err := newCredentials()
	if err != nil {
		return nil, err
	}

	names := []primitives.ServiceName{primitives.FrontendService, primitives.HistoryService, primitives.MatchingService}
	ports, err := freePorts(len(names))
	if err != nil {
		return nil, err
	}
	var services []string
	hosts, listeners := map[primitives.ServiceName]static.Hosts{}, map[string]config.Service{}
	for i, name := range names {
		services = append(services, string(name))
		hosts[name] = static.SingleLocalHost(fmt.Sprintf("127.0.0.1:%d", ports[i]))
		listeners[string(name)] = config.Service{RPC: config.RPC{GRPCPort: ports[i], BindOnLocalHost: true}}
	}
	address := hosts[primitives.FrontendService].Self
	hosts[primitives.WorkerService] = hosts[primitives.FrontendService] // it must be named, though it is never run

	server, err := temporal.NewServer(
		temporal.WithConfig(&config.Config{
			Persistence: config.Persistence{
				DefaultStore: "sqlite", VisibilityStore: "none", NumHistoryShards: 1,
				DataStores: map[string]config.DataStore{
					"sqlite": {SQL: database}, "none": {CustomDataStoreConfig: &config.CustomDatastoreConfig{Name: "none", IndexName: "none"}},
				},
			},
			ClusterMetadata: &cluster.Config{
				FailoverVersionIncrement: 10, MasterClusterName: clusterName, CurrentClusterName: clusterName,
				ClusterInformation: map[string]cluster.ClusterInformation{
					clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address},
				},
			},
			DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
			Services:            listeners,
			PublicClient:        config.PublicClient{HostPort: address},
		}),
		temporal.ForServices(services),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(logger),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithDynamicConfigClient(settings()),
		temporal.WithCustomVisibilityStoreFactory(noVisibility{}),
		temporal.WithTLSConfigFactory(credentials),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
	)
	if err == nil {
		err = server.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start Temporal: %w", err)
	}
	return &Server{Server: server, Address: address, TLS: credentials.config}, nil
}

func prepare(database *config.SQL) error {
	if err := sqlite.SetupSchema(database); err != nil {
		return err
	}
	namespace, err := sqlite.NewNamespaceConfig(clusterName, Namespace, false, nil)
	if err != nil {
		return err
	}
	namespace.Detail.Config.Retention = durationpb.New(retention)
	return sqlite.CreateNamespaces(database, namespace)
}

// freePorts finds ports for a server that can neither listen on a Unix socket nor pick its own.
func freePorts(n int) ([]int, error) {
	var ports []int
	for range n {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports = append(ports, listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}
