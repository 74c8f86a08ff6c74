package rig

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"

	"github.com/covey-dev/covey/services/settings"
)

// Certificate writes a new certificate that is its own authority, for either end of a connection
// within a cluster or on loopback. Its files' names begin with prefix.
func Certificate(prefix string) (settings.TLS, error) {
	files := settings.TLS{CA: prefix + ".crt", Cert: prefix + ".crt", Key: prefix + ".key"}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return files, err
	}
	template := &x509.Certificate{
		DNSNames: []string{settings.InternalName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(1, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return files, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(private)
	return files, errors.Join(err,
		os.WriteFile(files.Cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), 0o600),
		os.WriteFile(files.Key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}
