package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/proxy"
)

// tunnel serves a CONNECT. It returns an error only while it can still be answered.
func (p *Proxy) tunnel(ctx context.Context, w http.ResponseWriter, r *http.Request) error {
	far, err := p.connect(ctx, r.URL.Host)
	if err != nil {
		return err
	}
	defer far.Close()
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer near.Close()
	defer context.AfterFunc(ctx, func() { far.Close(); near.Close() })()
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	go func() {
		_, err := io.Copy(far, buffered.Reader)
		if half, ok := far.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else {
			far.Close()
		}
	}()
	_, _ = io.Copy(near, far)
	return nil
}

func (p *Proxy) connect(ctx context.Context, target string) (net.Conn, error) {
	upstream, err := p.upstreamFor(ctx, &url.URL{Scheme: "https", Host: target})
	switch {
	case err != nil:
		return nil, err
	case upstream == nil:
		return p.dialJudged(ctx, "tcp", target)
	case strings.HasPrefix(upstream.Scheme, "socks"):
		socks, err := proxy.FromURL(upstream, dialer(func(network, address string) (net.Conn, error) { return p.Dial(ctx, network, address) }))
		if err != nil {
			return nil, err
		}
		return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", target)
	}
	return p.connectThrough(ctx, upstream, target)
}

type dialer func(network, address string) (net.Conn, error)

func (d dialer) Dial(network, address string) (net.Conn, error) { return d(network, address) }

func (p *Proxy) connectThrough(ctx context.Context, upstream *url.URL, target string) (net.Conn, error) {
	conn, err := p.Dial(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), upstream.Scheme)))
	if err != nil {
		return nil, err
	}
	if upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()})
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: target}, Host: target, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		conn.Close()
		return nil, err
	}
	reader := bufio.NewReader(conn)
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // The body is the tunnel.
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("the proxy at %s answered %s", upstream.Host, response.Status)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return readAhead{conn, reader}, nil
}

// readAhead is a connection whose first bytes may already be in a buffer.
type readAhead struct {
	net.Conn
	reader io.Reader
}

func (c readAhead) Read(p []byte) (int, error) { return c.reader.Read(p) }
