package trust

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"os"

	"github.com/hutch/hutch/internal/textfile"
	"github.com/hutch/hutch/runtime/job"
)

// LargestBundle bounds a file of certificates. A system's whole list takes a twentieth of it.
const LargestBundle = 4 << 20

// Load reads the certificates in an operator's file, in PEM or DER, and leaves any key there alone.
func Load(path string) ([]*x509.Certificate, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	var saved []byte
	if err == nil {
		defer file.Close()
		saved, err = io.ReadAll(io.LimitReader(file, LargestBundle+1))
	}
	if err != nil {
		return nil, job.Invalid("bad_usage", "--ca-file: %v: check the path", err)
	} else if len(saved) > LargestBundle {
		return nil, job.Invalid("bad_usage", "--ca-file: %q is larger than 4 MiB: give a file that has only certificates", path)
	}
	if certificates, err := x509.ParseCertificates(saved); err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	text, _ := textfile.Decode(saved) // What cannot be decoded has no certificate.
	var certificates []*x509.Certificate
	for _, der := range certificatesIn(text) {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, job.Invalid("bad_usage", "--ca-file: certificate %d in %q is damaged (%v): export it again", len(certificates)+1, path, err)
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, job.Invalid("bad_usage", "--ca-file: %q has no certificate: give a PEM file, with a line BEGIN CERTIFICATE", path)
	}
	return certificates, nil
}

func certificatesIn(text []byte) (ders [][]byte) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			ders = append(ders, block.Bytes)
		}
	}
	return ders
}
