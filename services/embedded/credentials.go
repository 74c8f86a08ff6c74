package embedded

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"time"

	"go.temporal.io/server/common/rpc/encryption"
)

const serverName = "temporal.covey.invalid"

// credentials close the server's ports to other local users: both ends of every connection show
// one certificate, whose key exists only in this process's memory.
type credentials struct{ config *tls.Config }

func newCredentials() (credentials, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return credentials{}, err
	}
	template := &x509.Certificate{
		DNSNames: []string{serverName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return credentials{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return credentials{}, err
	}
	pool := x509.NewCertPool()
	pool.AddCert(leaf)
	return credentials{&tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert,
		ServerName: serverName, MinVersion: tls.VersionTLS13, CurvePreferences: []tls.CurveID{tls.X25519},
	}}, nil
}

func (c credentials) GetInternodeServerConfig() (*tls.Config, error) { return c.config, nil }
func (c credentials) GetInternodeClientConfig() (*tls.Config, error) { return c.config, nil }
func (c credentials) GetFrontendServerConfig() (*tls.Config, error)  { return c.config, nil }
func (c credentials) GetFrontendClientConfig() (*tls.Config, error)  { return c.config, nil }

func (credentials) GetRemoteClusterClientConfig(string) (*tls.Config, error) {
	return nil, errors.New("the embedded Temporal has no remote clusters")
}

func (credentials) GetExpiringCerts(time.Duration) (expiring, expired encryption.CertExpirationMap, err error) {
	return nil, nil, nil
}
