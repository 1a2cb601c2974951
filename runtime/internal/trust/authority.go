// Package trust makes a sandbox's certificate authority, and the files and variables by which programs trust that and a
// company's. It knows nothing of sandboxes or connections.
package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"time"
)

// Authority signs for the hosts whose TLS hutch ends. Its keys exist only in memory.
type Authority struct {
	Certificate    *x509.Certificate
	key, serverKey *ecdsa.PrivateKey
}

// NewAuthority makes one that nothing trusts yet.
func NewAuthority() (a *Authority, err error) {
	a = &Authority{}
	for _, key := range []**ecdsa.PrivateKey{&a.key, &a.serverKey} {
		if *key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return nil, err
		}
	}
	now := time.Now()
	own := &x509.Certificate{
		Subject: pkix.Name{CommonName: "hutch sandbox " + rand.Text()[:8]}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	signed, err := x509.CreateCertificate(rand.Reader, own, own, a.key.Public(), a.key)
	if err == nil {
		a.Certificate, err = x509.ParseCertificate(signed)
	}
	return a, err
}

// Issue signs a server's certificate for a name or an address.
func (a *Authority) Issue(host string) (*tls.Certificate, error) {
	now := time.Now()
	server := &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"hutch"}}, NotBefore: now.Add(-time.Hour), NotAfter: now.AddDate(0, 1, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		server.IPAddresses = []net.IP{address}
	} else {
		server.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, server, a.Certificate, a.serverKey.Public(), a.key)
	return &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: a.serverKey}, err
}
