package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/covey-dev/covey/internal/config"
	coveyv1 "github.com/covey-dev/covey/proto/covey/v1"
	"github.com/covey-dev/covey/services/auth"
	"github.com/covey-dev/covey/services/httpapi"
)

// Local is the console of a laptop's daemon. It opens no port until OpenConsole is called.
type Local struct {
	Service
	// Checkout is served on this port alone.
	Checkout coveyv1.CheckoutServiceServer
	// Options are those of the daemon's own server.
	Options []grpc.ServerOption
	// PortFile remembers the port, so that open pages and share links outlast the daemon.
	PortFile string

	mu      sync.Mutex
	address *net.TCPAddr
	// openers holds the caller that each token was made for, by the token's hash.
	openers sync.Map
}

type openerKey struct{}

// opener is the caller of the `covey web` whose token a request bears; nil on other ports.
func opener(ctx context.Context) *coveyv1.Caller {
	caller, _ := ctx.Value(openerKey{}).(*coveyv1.Caller)
	return caller
}

// OpenConsole implements the API.
func (l *Local) OpenConsole(_ context.Context, req *coveyv1.OpenConsoleRequest) (*coveyv1.OpenConsoleResponse, error) {
	if !filepath.IsAbs(req.GetCaller().GetDirectory()) {
		return nil, status.Error(codes.InvalidArgument, "the caller's directory must be an absolute path")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if port := int(req.GetPort()); l.address == nil {
		if err := l.listen(port); err != nil {
			return nil, status.Errorf(codes.FailedPrecondition, "cannot serve the console: %v", err)
		}
	} else if port != 0 && port != l.address.Port {
		return nil, status.Errorf(codes.FailedPrecondition, "the console is on port %d already; `covey stop` closes it", l.address.Port)
	}
	token := rand.Text()
	l.openers.Store(auth.Hash(token), req.GetCaller())
	return &coveyv1.OpenConsoleResponse{Url: "http://" + l.address.String(), Token: token}, nil
}

func (l *Local) listen(port int) error {
	saved, _ := os.ReadFile(l.PortFile) // Without it, any port will do.
	last, _ := strconv.Atoi(string(saved))
	loopback := net.IPv4(127, 0, 0, 1)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback, Port: cmp.Or(port, last)})
	if err != nil && port == 0 {
		listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: loopback})
	}
	if err != nil {
		return err
	}
	address := listener.Addr().(*net.TCPAddr)
	handler, err := l.handler(address)
	if err = cmp.Or(err, os.WriteFile(l.PortFile, []byte(strconv.Itoa(address.Port)), 0o600)); err != nil {
		listener.Close()
		return err
	}
	l.address = address
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 10 * time.Minute}
	go func() { _ = server.Serve(listener) }() // It serves until the process ends.
	return nil
}

func (l *Local) handler(address net.Addr) (http.Handler, error) {
	server := grpc.NewServer(append([]grpc.ServerOption{grpc.ChainUnaryInterceptor(completeCallers)}, l.Options...)...)
	coveyv1.RegisterCoveyServiceServer(server, l.API)
	coveyv1.RegisterConsoleServiceServer(server, &l.Service)
	coveyv1.RegisterCheckoutServiceServer(server, l.Checkout)
	api, err := httpapi.New(server, maxMessage, slices.Collect(maps.Keys(server.GetServiceInfo()))...)
	if err != nil {
		return nil, err
	}
	front, err := l.Front(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		caller, known := l.openers.Load(auth.Hash(token))
		if !known {
			token = "" // which Loopback refuses
		}
		httpapi.Loopback(address, token, api).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), openerKey{}, caller)))
	}))
	return httpapi.SameOrigin(address, front), err
}

// completeCallers gives each Caller that has no configuration the opener's environment, and the
// configuration of its own directory. So keys never reach a browser.
func completeCallers(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	if err := complete(request.(proto.Message).ProtoReflect(), opener(ctx)); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	return handle(ctx, request)
}

func complete(m protoreflect.Message, from *coveyv1.Caller) error {
	if caller, is := m.Interface().(*coveyv1.Caller); is && len(caller.GetConfig()) == 0 {
		return completeCaller(caller, from)
	}
	for field, value := range m.Range {
		if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			if err := complete(value.Message(), from); err != nil {
				return err
			}
		}
	}
	return nil
}

func completeCaller(caller, from *coveyv1.Caller) (err error) {
	dir := cmp.Or(caller.GetDirectory(), from.GetDirectory())
	if stat, err := os.Stat(dir); err != nil || !stat.IsDir() || !filepath.IsAbs(dir) {
		return fmt.Errorf("%s is not the absolute path of a folder", dir)
	}
	if caller.Directory, err = filepath.EvalSymlinks(dir); err != nil {
		return err
	}
	cfg, err := config.Load(caller.GetDirectory(), config.EnvOf(from.GetEnvironment()))
	if err != nil {
		return err
	}
	caller.Environment, caller.Umask = from.GetEnvironment(), from.GetUmask()
	caller.Config, err = json.Marshal(cfg)
	return err
}
