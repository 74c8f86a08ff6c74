package settings

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// InternalName is the DNS name that a sandbox host's certificate must have, whatever its address.
const InternalName = "covey-internal"

// TLS names PEM files. The certificate is read again for each connection, so it can be rotated.
type TLS struct {
	// CA is empty for the system's roots.
	CA         string `json:"ca"`
	Cert       string `json:"cert"`
	Key        string `json:"key"`
	ServerName string `json:"server_name"`
}

// Mutual returns settings for either end of a connection: a server with them admits only clients
// that its CA vouches for, and a client shows its certificate if it has one.
func (t TLS) Mutual() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: t.ServerName, ClientAuth: tls.RequireAndVerifyClientCert}
	if t.CA != "" {
		pem, err := os.ReadFile(t.CA)
		if err != nil {
			return nil, err
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", t.CA)
		}
		config.RootCAs, config.ClientCAs = pool, pool
	}
	if t.Cert == "" && t.Key == "" {
		return config, nil
	}
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return t.certificate() }
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.certificate() }
	_, err := t.certificate()
	return config, err
}

func (t TLS) certificate() (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(t.Cert, t.Key)
	if err != nil {
		return nil, fmt.Errorf("the certificate %s: %w", t.Cert, err)
	}
	return &pair, nil
}
