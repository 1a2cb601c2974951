package trust

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"strconv"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
)

// The names of the files that Files makes.
const (
	bundle = "bundle.pem"
	added  = "added.pem"
	apt    = "apt.conf"
	wget   = "wgetrc"
	// JavaStore needs a link named jssecacerts in Java's lib/security. The variable that could name it makes Java print a line.
	JavaStore = "jssecacerts"
)

// SystemBundles are the places where distributions keep the authorities that they trust.
func SystemBundles() []string {
	return []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
}

// Files returns, by name, what programs will find in dir: the authorities of a system's bundle, and more.
func Files(dir, system string, more []*x509.Certificate) (map[string][]byte, error) {
	var ours bytes.Buffer
	for _, certificate := range more {
		ours.Write(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
	}
	all := append([]byte(system+"\n"), ours.Bytes()...)
	java, err := javaStore(certificatesIn(all))
	return map[string][]byte{
		bundle: all, added: ours.Bytes(), JavaStore: java,
		apt:  []byte(`Acquire::https::CAInfo "` + dir + "/" + bundle + "\";\n"),
		wget: []byte("ca_certificate = " + dir + "/" + bundle + "\n"),
	}, err
}

func javaStore(ders [][]byte) ([]byte, error) {
	store := keystore.New()
	for i, der := range ders {
		entry := keystore.TrustedCertificateEntry{Certificate: keystore.Certificate{Type: "X.509", Content: der}}
		if err := store.SetTrustedCertificateEntry(strconv.Itoa(i), entry); err != nil {
			return nil, err
		}
	}
	var file bytes.Buffer
	err := store.Store(&file, []byte("changeit")) // the password that Java's own store has
	return file.Bytes(), err
}

// Env returns the variables that lead programs to the Files in dir.
func Env(dir string) map[string]string {
	env := map[string]string{"NODE_EXTRA_CA_CERTS": dir + "/" + added, "APT_CONFIG": dir + "/" + apt, "SYSTEM_WGETRC": dir + "/" + wget}
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT"} {
		env[name] = dir + "/" + bundle
	}
	return env
}
