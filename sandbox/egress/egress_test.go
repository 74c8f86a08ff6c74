package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/covey-dev/covey/internal/config"
)

// rig is a proxy whose every connection leads to one server on loopback, whatever was asked for.
type rig struct {
	*testing.T
	address string
	stop    func()

	mu                sync.Mutex
	dialled, resolved []string
}

func newRig(t *testing.T, allow []string, env ...string) *rig {
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\n\r\nHTTP/1.1 200 OK\r\n\r\ntunnel %s %s", r.Host, r.Header.Get("Proxy-Authorization"))
			_, _ = http.ReadRequest(buffered.Reader)
			return
		}
		fmt.Fprint(w, strings.TrimSpace(fmt.Sprintln(r.Host, r.RequestURI, r.Header.Get("Proxy-Authorization"))))
	}))
	t.Cleanup(origin.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	r := &rig{T: t, address: listener.Addr().String(), stop: stop}
	// Each "&" begins another party's list, and "[]" is an empty one.
	party := func(list string) (s config.Sandbox) {
		if list = strings.TrimSpace(list); list != "" {
			s.AllowHosts = strings.Fields(strings.TrimPrefix(list, "[]"))
		}
		return s
	}
	lists := strings.Split(strings.Join(allow, " "), "&")
	settings := party(lists[0])
	for _, list := range lists[1:] {
		settings = settings.Tightened(party(list))
	}
	proxy := New(settings, env)
	proxy.Resolve = r.resolve
	proxy.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.dialled = append(r.dialled, address)
		return net.Dial("tcp", origin.Listener.Addr().String())
	}
	go proxy.Serve(ctx, listener)
	return r
}

func (r *rig) resolve(_ context.Context, host string) (addresses []netip.Addr, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	answers := map[string]string{
		"public.example": "203.0.113.7", "a.public.example": "203.0.113.8", "corp.example": "10.0.0.7", "localhost": "127.0.0.1",
		"link.example": "169.254.7.7", "mixed.example": "203.0.113.7 10.0.0.7", "turncoat.example": "203.0.113.7",
	}[host]
	if host == "turncoat.example" && slices.Contains(r.resolved, host) {
		answers = "169.254.7.7"
	}
	r.resolved = append(r.resolved, host)
	for answer := range strings.FieldsSeq(answers) {
		addresses = append(addresses, netip.MustParseAddr(answer))
	}
	if addresses == nil {
		return nil, errors.New("no such host")
	}
	return addresses, nil
}

func (r *rig) seen() (dialled, resolved string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.dialled, " "), strings.Join(r.resolved, " ")
}

func (r *rig) send(request string) *bufio.Reader {
	conn, err := net.Dial("tcp", r.address)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, request)
	return bufio.NewReader(conn)
}

// fetch asks for target, plainly or through a tunnel, and gives the status and the body.
func (r *rig) fetch(target string, tunnel bool) string {
	request := "GET http://" + target + "/p?a;b HTTP/1.1\r\nHost: " + target + "\r\n\r\n"
	if tunnel {
		// The inner request follows at once, as an impatient client's would.
		request = "CONNECT " + target + " HTTP/1.1\r\nHost: " + target + "\r\n\r\nGET /p?a;b HTTP/1.1\r\nHost: " + target + "\r\n\r\n"
	}
	reader := r.send(request)
	for {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			r.Fatal(err)
		}
		if response.Status != "200 Connection established" {
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(body)))
		}
	}
}

func TestOnlyAllowedAddressesAreDialled(t *testing.T) {
	for _, c := range []struct{ allow, target, dialled string }{
		{"", "public.example:443", "203.0.113.7:443"},
		{"", "PUBLIC.example.:22", "203.0.113.7:22"},
		{"", "[2001:db8::7]:80", "[2001:db8::7]:80"},
		{"", "turncoat.example:80", "203.0.113.7:80"},
		{"", "corp.example:80", ""},
		{"[]", "public.example:80", ""},
		{"* & []", "public.example:80", ""},
		{"* & public.example", "public.example:80", "203.0.113.7:80"},
		{"* & public.example", "a.public.example:80", ""},
		{"public.example & *", "a.public.example:80", ""},
		{"*.example & public.example:443", "public.example:80", ""},
		{"& corp.example", "corp.example:80", ""},
		{"corp.example & *", "corp.example:80", ""},
		{"* 10.0.0.0/8 & corp.example", "corp.example:80", "10.0.0.7:80"},
		{"", "mixed.example:80", ""},
		{"", "localhost:80", ""},
		{"", HostAlias + ":80", ""},
		{"", "0.0.0.0:80", ""},
		{"", "100.64.0.7:80", ""},
		{"", "[::1]:80", ""},
		{"", "[::]:80", ""},
		{"", "[fd00::7]:80", ""},
		{"", "[::ffff:127.0.0.1]:80", ""},
		{"", "[64:ff9b::a00:7]:80", ""},
		{"*", "corp.example:80", ""},
		{"* corp.example", "corp.example:80", "10.0.0.7:80"},
		{"* corp.example", "public.example:80", "203.0.113.7:80"},
		{"* 10.0.0.0/8", "corp.example:80", "10.0.0.7:80"},
		{"10.0.0.0/8", "10.0.0.7:80", "10.0.0.7:80"},
		{"corp.example", "public.example:80", ""},
		{"*.public.example", "a.public.example:80", "203.0.113.8:80"},
		{"*.public.example", "public.example:80", ""},
		{"localhost:5432", HostAlias + ":5432", "127.0.0.1:5432"},
		{"localhost:5432", HostAlias + ":5433", ""},
		{"link.example", "link.example:80", ""},
		{"169.254.0.0/16", "169.254.7.7:80", ""},
		{"* ::/0 0.0.0.0/0", "[::ffff:169.254.7.7]:80", ""},
		{"* ::/0 0.0.0.0/0", "[2002:a9fe:707::]:80", ""},
		{"* ::/0 0.0.0.0/0", "[fe80::7]:80", ""},
	} {
		for _, tunnel := range []bool{false, true} {
			r := newRig(t, strings.Fields(c.allow))
			want := "200 " + c.target + " /p?a;b"
			if c.dialled == "" {
				want = "403 covey: "
			}
			got := r.fetch(c.target, tunnel)
			if dialled, _ := r.seen(); dialled != c.dialled || !strings.HasPrefix(got, want) {
				t.Errorf("%+v, tunnel %v: dialled %q and answered %q", c, tunnel, dialled, got)
			}
		}
	}
}

func TestANameThatIsNotAllowedIsNotLookedUp(t *testing.T) {
	r := newRig(t, []string{"public.example"})
	r.fetch("secret.elsewhere.example:80", true)
	if _, resolved := r.seen(); resolved != "" {
		t.Errorf("looked up %s", resolved)
	}
}

func TestChainsToTheCallersProxyAfterJudging(t *testing.T) {
	const login = "Basic dTpw"
	for _, c := range []struct {
		target        string
		tunnel        bool
		dialled, want string
	}{
		{"public.example:443", true, "gateway.example:3128", "200 tunnel public.example:443 " + login},
		{"public.example:80", false, "gateway.example:3128", "200 public.example:80 http://public.example:80/p?a;b " + login},
		{"only-the-gateway-knows.example:443", true, "gateway.example:3128", "200 tunnel"},
		{"a.public.example:443", true, "203.0.113.8:443", "200 a.public.example:443 /p?a;b"},
		{"link.example:80", false, "", "403"},
		{"corp.example:443", true, "", "403"},
		{"0xa.0x7:80", false, "", "502"},
	} {
		r := newRig(t, nil, "ALL_PROXY=http://u:p@gateway.example:3128", "no_proxy=a.public.example")
		got := r.fetch(c.target, c.tunnel)
		if dialled, _ := r.seen(); dialled != c.dialled || !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: dialled %q and answered %q", c, dialled, got)
		}
	}
}

func TestEndingClosesOpenTunnels(t *testing.T) {
	r := newRig(t, nil)
	tunnel := r.send("CONNECT public.example:443 HTTP/1.1\r\nHost: public.example:443\r\n\r\n")
	if line, _ := tunnel.ReadString('\n'); !strings.Contains(line, "200") {
		t.Fatal(line)
	}
	r.stop()
	if _, err := io.ReadAll(tunnel); err != nil {
		t.Error(err)
	}
}

func TestEnvironmentReplacesTheCallersProxy(t *testing.T) {
	env := Environment(config.Env{"HTTPS_PROXY=http://u:canary@gateway.example", "No_Proxy=canary", "JAVA_TOOL_OPTIONS=-Xmx1g"})
	if strings.Contains(strings.Join(env, " "), "canary") || env.Get("https_proxy") != "http://"+Address ||
		!strings.HasPrefix(env.Get("JAVA_TOOL_OPTIONS"), "-Xmx1g -Dhttp.proxyHost=127.0.0.1") {
		t.Error(env)
	}
}
